#include "preload/inspect/allocator.h"

#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "core/host/resident_size.h"
#include "core/os/deadline.h"
#include "preload/bind/real.h"

namespace heapmon::inspect {
namespace {

using Mallctl = int (*)(const char* name, void* old_value, size_t* old_size, void* new_value, size_t new_size);

constexpr uint64_t kCopyNsPerPage = 50;

size_t (*room_function)(size_t size, int flags);

std::optional<uint64_t> free_in_jemalloc(Mallctl mallctl) {
  uint64_t epoch = 1;
  size_t resident = 0;
  size_t allocated = 0;
  size_t size = sizeof(size_t);
  if (mallctl("epoch", nullptr, nullptr, &epoch, sizeof epoch) != 0 ||
      mallctl("stats.resident", &resident, &size, nullptr, 0) != 0 ||
      mallctl("stats.allocated", &allocated, &size, nullptr, 0) != 0) {
    return std::nullopt;
  }
  return resident - std::min(resident, allocated);
}

// The count of free bytes would include those that were never touched, or were given back.
uint64_t free_in_glibc(uint64_t resident) { return resident - std::min(resident, mallinfo2().uordblks); }

// It leaves no core file, and ends within a second.
void confine_copy() {
  const std::array<uintptr_t, 4> default_action{};
  const uint64_t alarm_only = uint64_t{1} << (SIGALRM - 1);
  system_call(SYS_prctl, PR_SET_DUMPABLE, 0);
  system_call(SYS_rt_sigaction, SIGALRM, default_action.data(), nullptr, sizeof alarm_only);
  system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &alarm_only, nullptr, sizeof alarm_only);
  const itimerval one_second{{}, {1, 0}};
  system_call(SYS_setitimer, ITIMER_REAL, &one_second, nullptr);
}

template <typename Ask>
std::optional<uint64_t> ask_in_copy(Ask ask) {
  const long page =
      system_call(SYS_mmap, nullptr, page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page < 0) return std::nullopt;
  auto& shared = *reinterpret_cast<std::optional<uint64_t>*>(page);
  shared = std::nullopt;
  const long copy = system_call(SYS_clone, CLONE_UNTRACED | CLONE_FILES, nullptr);
  if (copy == 0) {
    confine_copy();
    shared = ask();
    system_call(SYS_exit, 0);
  }
  while (copy > 0 && system_call(SYS_wait4, copy, nullptr, __WALL, nullptr) == -EINTR) {
  }
  const std::optional<uint64_t> answer = shared;
  system_call(SYS_munmap, page, page_bytes());
  return answer;
}

}  // namespace

RoomFor allocators_room_function() {
  const KnownAllocator* known = real.known_allocator;
  if (known == &kGlibcAllocator) return glibc_room_for;
  if (known == nullptr || known->room_function.empty()) return nullptr;
  room_function =
      reinterpret_cast<decltype(room_function)>(LoadedObject(real.allocator_module).address_of(known->room_function));
  if (room_function == nullptr) return nullptr;
  return [](size_t size) { return room_function(std::max<size_t>(size, 1), 0); };
}

std::optional<uint64_t> ask_for_free_bytes(uint64_t allocator_resident, uint64_t process_resident) {
  const uint64_t budget_ns = 5 * kMillisecond + clock_ns(CLOCK_PROCESS_CPUTIME_ID) / 100;
  if (process_resident / page_bytes() * kCopyNsPerPage > budget_ns) return std::nullopt;
  if (real.known_allocator == &kGlibcAllocator) return ask_in_copy([&] { return free_in_glibc(allocator_resident); });
  const auto mallctl = reinterpret_cast<Mallctl>(LoadedObject(real.allocator_module).address_of("mallctl"));
  return mallctl != nullptr ? ask_in_copy([&] { return free_in_jemalloc(mallctl); }) : std::nullopt;
}

}  // namespace heapmon::inspect
