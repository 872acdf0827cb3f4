#include "report/trace/call_timeout.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/syscall.h>

#include <thread>

#include "core/os/proc_files.h"
#include "report/trace/target_file.h"

namespace heapmon::trace {
namespace {

using Form = CallTimeout::Form;
using std::chrono::nanoseconds;

// A century is as good as no timeout, and more would overflow.
std::optional<nanoseconds> length_of(int64_t whole_seconds, nanoseconds rest) {
  if (whole_seconds >= std::chrono::seconds(std::chrono::years(100)).count()) return std::nullopt;
  const nanoseconds length = std::chrono::seconds(whole_seconds) + rest;
  return length.count() > 0 ? std::optional(length) : std::nullopt;
}

std::optional<CallTimeout> in_timespec(const Target& target, uint64_t address, Form form, size_t argument = 0) {
  const auto time = target.read<timespec>(address);
  const auto length = time ? length_of(time->tv_sec, nanoseconds(time->tv_nsec)) : std::nullopt;
  return length ? std::optional(CallTimeout{*length, form, argument}) : std::nullopt;
}

// A socket's timeout runs on the kernel's timer wheel, which rounds it up by between 1/64 and 1/8 of its length.
std::optional<CallTimeout> in_socket(const TargetFile& file, int option) {
  const auto time = file.socket_option<timeval>(option);
  const auto length = time ? length_of(time->tv_sec, std::chrono::microseconds(time->tv_usec)) : std::nullopt;
  return length ? std::optional(CallTimeout{*length, Form::elsewhere, 0, *length / 64}) : std::nullopt;
}

std::optional<CallTimeout> in_ring_arguments(const Target& target, const SystemCall& call) {
  constexpr uint64_t kHasArguments = 1U << 3, kIsAbsolute = 1U << 5;  // IORING_ENTER_EXT_ARG and _ABS_TIMER.
  constexpr uint64_t kTimeoutOffset = 16;                             // In io_uring_getevents_arg.
  if ((call.arguments[3] & (kHasArguments | kIsAbsolute)) != kHasArguments) return std::nullopt;
  return in_timespec(target, target.read<uint64_t>(call.arguments[4] + kTimeoutOffset).value_or(0), Form::elsewhere);
}

// Each processor's clock leaves out the time that interrupts and a hypervisor took, so it must be read there.
std::optional<uint64_t> clock_of_processor(unsigned processor) {
  std::optional<uint64_t> now;
  std::thread([&] {
    cpu_set_t only{};
    CPU_SET(processor, &only);
    timespec used{};
    // Asking for its processor time brings the thread's entry up to date.
    if (sched_setaffinity(0, sizeof only, &only) == 0 && clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) == 0) {
      now = last_run_time("/proc/thread-self");
    }
  }).join();
  return now;
}

}  // namespace

std::optional<CallTimeout> forgotten_timeout_of(const Target& target, int thread, const SystemCall& call) {
  const auto pointed_to_by = [&](size_t argument) {
    return in_timespec(target, call.arguments[argument], Form::timespec, argument);
  };
  switch (call.number) {
    case kOldEpollWait:
    case SYS_epoll_pwait: {
      const std::chrono::milliseconds length(static_cast<int>(call.arguments[3]));
      return length.count() > 0 ? std::optional(CallTimeout{length, Form::milliseconds, 3}) : std::nullopt;
    }
    case SYS_rt_sigtimedwait:
      return pointed_to_by(2);
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
      return pointed_to_by(3);
    case SYS_io_getevents:
    case SYS_io_pgetevents:
      return pointed_to_by(4);
    case SYS_io_uring_enter:
      return in_ring_arguments(target, call);
    case SYS_accept:
    case SYS_accept4:
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_splice:
      return in_socket(TargetFile(target, thread, call.arguments[0]), SO_RCVTIMEO);
    case SYS_connect:
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
      return in_socket(TargetFile(target, thread, call.arguments[0]), SO_SNDTIMEO);
    default:
      return std::nullopt;
  }
}

std::optional<nanoseconds> time_asleep(int thread) {
  const std::string folder = fmt::format("/proc/{0}/task/{0}", thread);
  const std::optional<unsigned> processor = last_processor(folder);
  const std::optional<uint64_t> then = last_run_time(folder);
  const std::optional<uint64_t> now = processor && then ? clock_of_processor(*processor) : std::nullopt;
  if (!then || !now || *now < *then) return std::nullopt;
  return nanoseconds(*now - *then);
}

}  // namespace heapmon::trace
