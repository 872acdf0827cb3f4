#include "preload/inspect/thread_sampler.h"

#include <sys/resource.h>

#include <algorithm>
#include <optional>

#include "core/arch/registers.h"
#include "core/base/atomic.h"
#include "core/base/fixed_text.h"
#include "core/host/loaded_object.h"
#include "core/os/deadline.h"
#include "core/os/proc_files.h"
#include "core/os/process_status.h"
#include "core/os/scratch_vector.h"
#include "core/os/system.h"
#include "preload/inspect/thread_pause.h"

namespace heapmon::inspect {
namespace {

using format::SampledRegisters;
using Kind = format::SampleChunk::Kind;

constexpr uint64_t kMostStackBytes = 8 << 20;
constexpr uint64_t kLargestGapInStack = 128 << 10;
constexpr int kLooksBeforePausing = 3;

FixedText<64> folder_of(int64_t thread) {
  FixedText<64> path{};
  return path << "/proc/self/task/" << static_cast<uint64_t>(thread);
}

ProcessStatus status_of(int64_t thread) {
  return read_process_status(proc_path(folder_of(thread).view(), "status").c_str()).value_or(ProcessStatus{});
}

std::optional<BlockedThread> where_blocked(int64_t thread) {
  return read_blocked_thread(proc_path(folder_of(thread).view(), "syscall").c_str());
}

class Sampler {
 public:
  Sampler(const SampleRequest& request, int file) : request_(request), file_(file) {
    system_call(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &size_limit_);
  }

  int run() {
    // /proc may be missing, or be that of another pid namespace.
    if (!status_of(request_.header.caller).is_alive() || !list_threads()) return -ENOENT;
    size_ = write_at(0, &request_.header, sizeof request_.header);
    copy_modules();
    if (threads_.has_failed() || mappings_.has_failed()) return -ENOMEM;
    for (const int64_t id : threads_) {
      format::SampledThread thread{id, read_thread_name(folder_of(id).view()), {}};
      if (sample(thread) && !is_spared(id)) add(Kind::thread, &thread, sizeof thread);
    }
    system_call(SYS_ftruncate, file_, size_);
    return error_;
  }

 private:
  uint64_t write_at(uint64_t offset, const void* bytes, uint64_t size) {
    // Going past the limit would raise SIGXFSZ.
    const long written =
        offset + size > size_limit_.rlim_cur ? -EFBIG : system_call(SYS_pwrite64, file_, bytes, size, offset);
    if (written < 0 && written != -EFAULT) error_ = static_cast<int>(written);
    return std::max(written, 0L);
  }

  // Takes as much as is readable.
  void add(Kind kind, const void* bytes, uint64_t size) {
    format::SampleChunk chunk{kind, reinterpret_cast<uintptr_t>(bytes), 0};
    chunk.size = write_at(size_ + sizeof chunk, bytes, size);
    size_ += write_at(size_, &chunk, sizeof chunk) + chunk.size;
  }

  void add_memory(uint64_t start, uint64_t end) { add(Kind::memory, reinterpret_cast<void*>(start), end - start); }

  bool list_threads() {
    const OpenFile folder("/proc/self/task", O_RDONLY | O_DIRECTORY);
    return for_each_number_in(folder.number(), [this](int id) { return threads_.push_back(id); });
  }

  // A module's first page has its headers and build id, by which the command knows its file. The kernel's has no file.
  void copy_modules() {
    static std::array<char, 4400> room;
    uint64_t file_start = 0;
    for_each_line("/proc/thread-self/maps", room, [&](const std::string_view line) {
      const MapsLine mapping = MapsLine::parse(line);
      const bool is_kernels = mapping.name == "[vdso]";
      mappings_.push_back({mapping.start, mapping.end});
      if (!is_kernels && !mapping.name.starts_with('/')) return true;
      if (mapping.offset == 0) file_start = mapping.start;
      if (mapping.offset == 0 || mapping.is_executable) add(Kind::line_of_maps, line.data(), line.size());
      if (mapping.is_executable && file_start != 0)
        add_memory(file_start, is_kernels ? mapping.end : file_start + page_bytes());
      return true;
    });
  }

  void copy_stack(const SampledRegisters& registers) {
    const uint64_t top = registers.values[kStackPointer];
    const AddressRange* mapping = std::ranges::upper_bound(mappings_, top, {}, &AddressRange::end);
    if (mapping != mappings_.end()) add_memory(top - kRedZoneBytes, std::min(mapping->end, top + kMostStackBytes));
  }

  // The file's end serves as scratch space, since only the kernel can read memory that may go away.
  bool has_only_zeros(uint64_t start) {
    static std::array<uint64_t, 512> words;
    return write_at(size_, reinterpret_cast<void*>(start), sizeof words) != sizeof words ||
           system_call(SYS_pread64, file_, words.data(), sizeof words, size_) != sizeof words ||
           std::ranges::all_of(words, [](uint64_t word) { return word == 0; });
  }

  // Copies all of a thread's stack that was ever used, and gives its lowest address as the stack pointer.
  SampledRegisters copy_used_stack(int64_t id) {
    constexpr uint64_t kStep = 4096;
    // glibc keeps the head of a thread's list of robust mutexes in its descriptor, at the top of its stack.
    auto top = reinterpret_cast<uint64_t>(__libc_stack_end);
    size_t unused = 0;
    if (id != system_call(SYS_getpid) && system_call(SYS_get_robust_list, id, &top, &unused) != 0) return {};
    const AddressRange* mapping = std::ranges::upper_bound(mappings_, top, {}, &AddressRange::end);
    if (mapping == mappings_.end() || !mapping->contains(top)) return {};
    uint64_t lowest = top / kStep * kStep;
    for (uint64_t at = lowest; at > mapping->start && lowest - at < kLargestGapInStack && top - at < kMostStackBytes;) {
      if (!has_only_zeros(at -= kStep)) lowest = at;
    }
    add_memory(lowest, top);
    SampledRegisters registers{};
    registers.set(kStackPointer, lowest);
    return registers;
  }

  [[nodiscard]] bool is_spared(int64_t id) const { return id == load_acquire(request_.spared); }

  bool sample_if_blocked(format::SampledThread& thread, const ProcessStatus& before) {
    const uint64_t size_before = size_;
    SampledRegisters registers{};
    if (are_sleepers_hidden_) {
      if (!before.is_asleep()) return false;
      registers = copy_used_stack(thread.id);
    } else {
      const std::optional<BlockedThread> blocked = where_blocked(thread.id);
      if (!blocked) return false;
      copy_stack(registers = SampledRegisters::of(*blocked));
    }
    const bool is_blocked =
        are_sleepers_hidden_ ? status_of(thread.id).is_asleep() : where_blocked(thread.id).has_value();
    if (is_blocked && status_of(thread.id).switches() == before.switches()) {
      thread.registers = registers;
      return true;
    }
    size_ = size_before;
    return false;
  }

  // Returns false if the thread has ended.
  bool sample(format::SampledThread& thread) {
    if (thread.id == request_.header.caller) {
      copy_stack(thread.registers = request_.caller_registers);
      return true;
    }
    const Deadline deadline(request_.timeout_ms * kMillisecond);
    std::optional<ThreadPause> pause;
    for (int looks = 1; !is_spared(thread.id); ++looks) {
      const ProcessStatus status = status_of(thread.id);
      if (!status.is_alive()) return false;
      if (!pause && looks >= kLooksBeforePausing) pause.emplace(static_cast<int>(thread.id));
      if (const auto registers = pause ? pause->registers() : std::nullopt) {
        copy_stack(thread.registers = *registers);
        return true;
      }
      // A thread that has just answered is blocked too, but in the handler.
      const uint64_t size_before = size_;
      if (sample_if_blocked(thread, status)) {
        if (!pause || !pause->registers()) return true;
        size_ = size_before;
      } else if (pause && deadline.has_run_out()) {
        break;
      }
    }
    return status_of(thread.id).is_alive();
  }

  const SampleRequest& request_;
  int file_;
  rlimit size_limit_{RLIM_INFINITY, RLIM_INFINITY};
  const bool are_sleepers_hidden_ = !where_blocked(request_.header.caller);
  uint64_t size_ = 0;
  int error_ = 0;
  ScratchVector<int64_t> threads_;
  ScratchVector<AddressRange> mappings_;
};

}  // namespace

int write_thread_sample(const SampleRequest& request, int file) { return Sampler(request, file).run(); }

}  // namespace heapmon::inspect
