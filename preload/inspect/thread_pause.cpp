#include "preload/inspect/thread_pause.h"

#include <csignal>
#include <ctime>

#include "core/os/clock.h"
#include "core/os/lock.h"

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
  if (info->si_code != SI_TIMER) return glibc_action.handler(signal, info, context);
  auto own_id = own_tid();
  if (compare_exchange(turn, own_id, kClaimed)) {
    store_relaxed(waiting_context, static_cast<ucontext_t*>(context));
    store_release(turn, kWaiting);  // Publishes the context.
    wake(turn);
    // It may have been let go and another thread be waiting already.
    while (load_acquire(turn) == kWaiting && load_relaxed(waiting_context) == context) wait_while(turn, kWaiting, 1);
  }
}

bool install_handler() {
  KernelAction action{};
  system_call(SYS_rt_sigaction, kUnblockableSignal, nullptr, &action, sizeof action.mask);
  if ((action.flags & SA_SIGINFO) == 0) return false;      // No thread was started through glibc.
  if (action.handler != on_signal) glibc_action = action;  // A child that was forked meanwhile has ours.
  action = {on_signal, action.flags | SA_RESTART | SA_ONSTACK, action.restorer, UINT64_MAX};
  return system_call(SYS_rt_sigaction, kUnblockableSignal, &action, nullptr, sizeof action.mask) == 0;
}

}  // namespace

ThreadPause::ThreadPause(int thread) : thread_(static_cast<uint32_t>(thread)), has_handler_(install_handler()) {
  if (!has_handler_) return;
  store_release(turn, thread_);
  sigevent event{};
  event.sigev_signo = kUnblockableSignal;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = thread;
  if (system_call(SYS_timer_create, processor_clock_of(thread), &event, &timer_) != 0) return;
  const itimerspec soon{.it_interval = {}, .it_value = {0, 1000}};
  system_call(SYS_timer_settime, timer_, 0, &soon, nullptr);
}

std::optional<format::SampledRegisters> ThreadPause::registers() const {
  wait_while(turn, thread_, 1);
  if (!has_handler_ || load_acquire(turn) != kWaiting) return std::nullopt;
  return format::SampledRegisters{registers_in(*waiting_context), UINT64_MAX};
}

ThreadPause::~ThreadPause() {
  if (!has_handler_) return;
  if (timer_ >= 0) system_call(SYS_timer_delete, timer_);
  uint32_t asked = thread_;
  compare_exchange(turn, asked, kNobody);
  while (load_acquire(turn) == kClaimed) wait_while(turn, kClaimed);
  store_release(turn, kNobody);
  wake(turn);
  system_call(SYS_rt_sigaction, kUnblockableSignal, &glibc_action, nullptr, sizeof glibc_action.mask);
}

}  // namespace heapmon::inspect
