// The functions of heapmon.h that sample every thread's stack.
#include <sys/mman.h>

#include "core/arch/registers.h"
#include "preload/hooks/api.h"
#include "preload/inspect/thread_sampler.h"
#include "preload/runtime/command.h"
#include "preload/runtime/launch.h"

using namespace heapmon;

static_assert(sizeof(heapmon_thread) == sizeof(format::NamedThread));
static_assert(sizeof(heapmon_frame) == sizeof(format::NamedFrame));

namespace {

constexpr unsigned kUsualTimeoutMs = 1000;

int make_file() { return static_cast<int>(system_call(SYS_memfd_create, "heapmon-threads", MFD_CLOEXEC)); }

int write_answer(const inspect::SampleRequest& request, int answer) {
  const SignalsBlocked blocked;
  // It also keeps out an exec, after which a signal that is still on its way would be fatal.
  const Locked reporting(session->report_lock);
  if (!is_own_recording()) return -ESHUTDOWN;
  if (session->has_new_pid_namespace) return -EBUSY;
  const int sample = make_file();
  if (sample < 0) return sample;
  int status = inspect::write_thread_sample(request, sample);
  if (status == 0) status = run_command({"threads", "-"}, {.input = sample, .output = answer});
  system_call(SYS_close, sample);
  return status > 0 ? -EIO : status;
}

int map_answer(int answer, heapmon_threads& out) {
  const long size = system_call(SYS_lseek, answer, 0, SEEK_END);
  const long start = system_call(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, answer, 0);
  if (start < 0) return static_cast<int>(start);
  auto* count = reinterpret_cast<uint64_t*>(start);
  for (format::NamedThread& thread : std::span(reinterpret_cast<format::NamedThread*>(count + 1), *count)) {
    thread.name += start;
    thread.frames += start;
    for (format::NamedFrame& frame :
         std::span(reinterpret_cast<format::NamedFrame*>(thread.frames), thread.frame_count)) {
      for (uint64_t* text : {&frame.function, &frame.file, &frame.module}) *text += start;
    }
  }
  out = {reinterpret_cast<const heapmon_thread*>(count + 1), *count, static_cast<size_t>(size)};
  return 0;
}

}  // namespace

int heapmon_take_threads(heapmon_detail by, unsigned timeout_ms, heapmon_threads* out) {
  if (out == nullptr || static_cast<unsigned>(by) > HEAPMON_LINES) return -EINVAL;
  *out = {};
  if (const int error = with_tracker([](Tracker&) { return 0; })) return error;
  if (launch.is_sandboxed) return -EPERM;
  const OwnWork own_work;
  inspect::SampleRequest request{{static_cast<int32_t>(system_call(SYS_gettid)),
                                  static_cast<uint32_t>(launch.settings.depth), by == HEAPMON_LINES},
                                 {},
                                 timeout_ms != 0 ? timeout_ms : kUsualTimeoutMs,
                                 session->reader.tid};
  Registers registers{};
  capture_registers(registers);
  for (const unsigned number : kPreservedRegisters) request.caller_registers.set(number, registers[number]);

  const int answer = make_file();
  if (answer < 0) return answer;
  int error = write_answer(request, answer);
  if (error == 0) error = map_answer(answer, *out);
  system_call(SYS_close, answer);
  return error;
}

void heapmon_release_threads(heapmon_threads* sample) {
  if (sample == nullptr || sample->threads == nullptr) return;
  system_call(SYS_munmap, reinterpret_cast<const uint64_t*>(sample->threads) - 1, sample->mapped_bytes);
  *sample = {};
}
