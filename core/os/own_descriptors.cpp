#include "core/os/own_descriptors.h"

#include <linux/close_range.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>

#include <cerrno>

#include "core/base/atomic.h"
#include "core/os/own_mapping.h"
#include "core/os/proc_files.h"
#include "core/os/sandbox.h"
#include "core/os/system.h"

namespace heapmon {
namespace {

constexpr size_t kTaskStackBytes = 64 << 10;

struct Errand {
  void (*work)(void*);
  void* context;
  uint32_t is_running;  // The kernel clears it once the thread has left its stack.
};

int run_errand(void* argument) {
  Errand& errand = *static_cast<Errand*>(argument);
  system_call(SYS_set_tid_address, &errand.is_running);
  leave_programs_descriptors();
  errand.work(errand.context);
  return 0;
}

bool run_on_new_thread(Errand& errand, char* stack_top) {
  constexpr int kAsThread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
  if (!may_call(SYS_set_tid_address)) return false;
  const SignalsBlocked blocked;
  const long tid = start_task(kAsThread | CLONE_UNTRACED, stack_top, run_errand, &errand);
  if (tid < 0) return false;
  while (load_acquire(errand.is_running) != 0) system_call(SYS_futex, &errand.is_running, FUTEX_WAIT, 1, nullptr);
  wait_until_thread_is_gone(static_cast<uint32_t>(tid));
  return true;
}

}  // namespace

// close_range came with Linux 5.9.
void leave_programs_descriptors() {
  if (system_call(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) != -ENOSYS) return;
  if (system_call(SYS_unshare, CLONE_FILES) == 0) close_descriptors_from(0);
}

void close_descriptors_from(int first) {
  if (system_call(SYS_close_range, first, ~0U, 0) == 0) return;
  system_call(SYS_close, first);  // The table may be full.
  const OpenFile list("/proc/thread-self/fd", O_RDONLY | O_DIRECTORY);
  for_each_number_in(list.number(), [&](int number) {
    if (number > first && number != list.number()) system_call(SYS_close, number);
    return true;
  });
}

void run_with_own_descriptors(void (*work)(void*), void* context) {
  Errand errand{work, context, 1};
  const long stack = map_private(kTaskStackBytes);
  if (stack < 0 || !run_on_new_thread(errand, reinterpret_cast<char*>(stack) + kTaskStackBytes)) work(context);
  if (stack >= 0) system_call(SYS_munmap, stack, kTaskStackBytes);
}

}  // namespace heapmon
