#include "preload/inspect/allocator.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "core/host/loaded_modules.h"
#include "core/host/resident_size.h"
#include "core/os/deadline.h"
#include "core/os/process_status.h"
#include "preload/bind/allocator_list.h"
#include "preload/bind/real.h"
#include "preload/inspect/program_mappings.h"

namespace heapmon::inspect {
namespace {

constexpr uint64_t kCopyNsPerPage = 50;

std::optional<uint64_t> from_jemalloc(const Allocator& allocator, const char* name) {
  size_t value = 0;
  return allocator.mallctl(name, &value, sizeof value) == 0 ? std::optional(value) : std::nullopt;
}

// jemalloc brings its statistics up to date only when it is told to.
bool refresh_jemalloc(const Allocator& allocator) {
  uint64_t epoch = 1;
  return allocator.mallctl("epoch", nullptr, 0, &epoch, sizeof epoch) == 0;
}

std::optional<uint64_t> free_in_jemalloc(const Allocator& allocator) {
  if (!refresh_jemalloc(allocator)) return std::nullopt;
  const std::optional<uint64_t> resident = from_jemalloc(allocator, "stats.resident");
  const std::optional<uint64_t> allocated = from_jemalloc(allocator, "stats.allocated");
  return resident && allocated ? std::optional(*resident - std::min(*resident, *allocated)) : std::nullopt;
}

struct GlibcUse {
  uint64_t in_heaps, in_mappings;
};

template <class Number>
std::optional<GlibcUse> call_mallinfo(const Allocator& allocator, std::string_view name) {
  struct Figures {
    Number arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
  };
  const auto function = reinterpret_cast<Figures (*)()>(LoadedObject(allocator.module).address_of(name));
  if (function == nullptr) return std::nullopt;
  const Figures figures = function();
  return GlibcUse{figures.uordblks, figures.hblkhd};
}

// Before glibc 2.33 there is only mallinfo, whose figures wrap at 4 GiB.
std::optional<GlibcUse> used_in_glibc(const Allocator& allocator) {
  if (const std::optional<GlibcUse> use = call_mallinfo<size_t>(allocator, "mallinfo2")) return use;
  const std::optional<ProcessStatus> status = read_process_status();
  return status && status->data_bytes <= UINT32_MAX ? call_mallinfo<uint32_t>(allocator, "mallinfo") : std::nullopt;
}

// Blocks in glibc's thread caches count as in use. The others' caches are left out.
std::optional<uint64_t> used_in(const Allocator& allocator) {
  if (allocator.is_glibc()) {
    // glibc takes what the program has got from sbrk for blocks of its own.
    if (load_relaxed(has_program_moved_break)) return std::nullopt;
    const std::optional<GlibcUse> use = used_in_glibc(allocator);
    return use ? std::optional(use->in_heaps + use->in_mappings) : std::nullopt;
  }
  if (size_t used = 0; allocator.numeric_property != nullptr &&
                       allocator.numeric_property("generic.current_allocated_bytes", &used) != 0) {
    return used;
  }
  const std::optional<uint64_t> allocated =
      refresh_jemalloc(allocator) ? from_jemalloc(allocator, "stats.allocated") : std::nullopt;
  // 4096 stands for all arenas.
  return allocated ? std::optional(
                         *allocated -
                         std::min(*allocated, from_jemalloc(allocator, "stats.arenas.4096.tcache_bytes").value_or(0)))
                   : std::nullopt;
}

// The count of free bytes would include those that were never touched, or were given back.
std::optional<uint64_t> free_in_glibc(const Allocator& allocator, uint64_t resident) {
  const std::optional<GlibcUse> use = used_in_glibc(allocator);
  return use ? std::optional(resident - std::min(resident, use->in_heaps)) : std::nullopt;
}

// Not through the vDSO, which would make the system call for this clock whatever a seccomp filter says.
uint64_t budget_ns() {
  timespec used{};
  system_call(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &used);
  return 5 * kMillisecond + static_cast<uint64_t>(used.tv_sec * 1'000'000'000 + used.tv_nsec) / 100;
}

bool is_copy_cheap(uint64_t process_resident) {
  return process_resident / page_bytes() * kCopyNsPerPage <= budget_ns();
}

// It leaves no core file, and ends within a second, or sooner when it has used that much of the processor's time.
void confine_copy(uint64_t most_ns) {
  const uint64_t timers = signal_bit(SIGALRM) | signal_bit(SIGPROF);
  system_call(SYS_prctl, PR_SET_DUMPABLE, 0);
  for (const int number : {SIGALRM, SIGPROF}) SignalAction{}.install(number);
  change_signal_mask(SIG_UNBLOCK, timers);
  const itimerval one_second{{}, {1, 0}};
  const itimerval work{{}, {0, static_cast<long>(std::min<uint64_t>(most_ns / 1000, 999'999))}};
  system_call(SYS_setitimer, ITIMER_REAL, &one_second, nullptr);
  system_call(SYS_setitimer, ITIMER_PROF, &work, nullptr);
}

template <typename Ask>
auto ask_in_copy(uint64_t most_ns, Ask ask) {
  using Answer = decltype(ask());
  const long page =
      system_call(SYS_mmap, nullptr, page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page < 0) return Answer{};
  auto& shared = *reinterpret_cast<Answer*>(page);
  shared = {};
  const long copy = system_call(SYS_clone, CLONE_UNTRACED | CLONE_FILES, nullptr);
  if (copy == 0) {
    confine_copy(most_ns);
    shared = ask();
    system_call(SYS_exit, 0);
  }
  while (copy > 0 && system_call(SYS_wait4, copy, nullptr, __WALL, nullptr) == -EINTR) {
  }
  const Answer answer = shared;
  system_call(SYS_munmap, page, page_bytes());
  return answer;
}

}  // namespace

RoomFor allocators_room_function() {
  const Allocator* allocator = real.main_allocator;
  if (allocator != nullptr && allocator->is_glibc()) return real.has_unknown_chunks ? nullptr : glibc_room_for;
  if (allocator == nullptr || allocator->room_for == nullptr) return nullptr;
  return [](size_t size) { return real.main_allocator->room_for(std::max<size_t>(size, 1), 0); };
}

std::optional<uint64_t> ask_for_free_bytes(uint64_t allocator_resident, uint64_t process_resident) {
  const Allocator* allocator = real.main_allocator;
  if (allocator == nullptr || !is_copy_cheap(process_resident) ||
      (!allocator->is_glibc() && allocator->control == nullptr)) {
    return std::nullopt;
  }
  return ask_in_copy(UINT64_MAX, [&] {
    return allocator->is_glibc() ? free_in_glibc(*allocator, allocator_resident) : free_in_jemalloc(*allocator);
  });
}

std::optional<UsedBytes> ask_for_used_bytes(uint64_t process_resident) {
  // Nothing else can tell whether the hooks saw all of an allocator in the executable, so that is worth any wait.
  const bool is_needed = std::ranges::any_of(
      used_allocators(), [](const Allocator& it) { return it.is_in_program() && it.has_statistics(); });
  if (!is_needed && !is_copy_cheap(process_resident)) return std::nullopt;
  return ask_in_copy(is_needed ? UINT64_MAX : budget_ns(), [] {
    UsedBytes sum{.bytes = 0, .is_of_all = true};
    for (const Allocator& allocator : used_allocators()) {
      if (allocator.module == nullptr) continue;
      const bool is_loaded = module_at(allocator.extent.start) == allocator.module;
      const std::optional<uint64_t> used = is_loaded ? used_in(allocator) : std::nullopt;
      sum.bytes += used.value_or(0);
      sum.is_of_all &= used.has_value();
    }
    return std::optional(sum);
  });
}

}  // namespace heapmon::inspect
