#include "preload/inspect/thread_pause.h"

#include <csignal>

#include "core/os/lock.h"
#include "preload/inspect/thread_context_x86_64.h"

namespace heapmon::inspect {
namespace {

// glibc's sigaction refuses this signal, so these are the kernel's terms.
struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  uint64_t flags;
  void (*restorer)();
  uint64_t mask;
};

constexpr uint32_t kNobody = 0, kClaimed = UINT32_MAX, kWaiting = UINT32_MAX - 1;

KernelAction glibc_action;
uint32_t turn;  // One of the above, or the id of the thread that is asked.
const ucontext_t* waiting_context;

void on_signal(int signal, siginfo_t* info, void* context) {
  if (info->si_code != SI_QUEUE) return glibc_action.handler(signal, info, context);
  auto own_id = static_cast<uint32_t>(system_call(SYS_gettid));
  if (compare_exchange(turn, own_id, kClaimed)) {
    waiting_context = static_cast<ucontext_t*>(context);
    store_release(turn, kWaiting);
    wake(turn);
    // It may have been let go and another thread be waiting already.
    while (load_acquire(turn) == kWaiting && load_relaxed(waiting_context) == context) wait_while(turn, kWaiting, 1);
  }
  repeat_interrupted_call(*static_cast<ucontext_t*>(context));
}

bool install_handler() {
  KernelAction action{};
  system_call(SYS_rt_sigaction, ThreadPause::kSignal, nullptr, &action, sizeof action.mask);
  if ((action.flags & SA_SIGINFO) == 0) return false;      // No thread was started through glibc.
  if (action.handler != on_signal) glibc_action = action;  // A child that was forked meanwhile has ours.
  action = {on_signal, action.flags | SA_RESTART | SA_ONSTACK, action.restorer, UINT64_MAX};
  return system_call(SYS_rt_sigaction, ThreadPause::kSignal, &action, nullptr, sizeof action.mask) == 0;
}

}  // namespace

ThreadPause::ThreadPause(int thread, const Deadline& deadline) : has_handler_(install_handler()) {
  if (!has_handler_) return;
  const long process = system_call(SYS_getpid);
  auto asked = static_cast<uint32_t>(thread);
  store_release(turn, asked);
  siginfo_t info{};
  info.si_signo = kSignal;
  info.si_code = SI_QUEUE;
  long error = system_call(SYS_rt_tgsigqueueinfo, process, thread, kSignal, &info);
  while (error == 0 && load_acquire(turn) == asked && !deadline.has_run_out()) {
    wait_while(turn, asked, 1);
    error = system_call(SYS_tgkill, process, thread, 0);
  }
  if (compare_exchange(turn, asked, kNobody)) return;
  while (load_acquire(turn) == kClaimed) wait_while(turn, kClaimed);
  registers_ = registers_in(*waiting_context);
}

ThreadPause::~ThreadPause() {
  if (!has_handler_) return;
  store_release(turn, kNobody);
  wake(turn);
  system_call(SYS_rt_sigaction, kSignal, &glibc_action, nullptr, sizeof glibc_action.mask);
}

}  // namespace heapmon::inspect
