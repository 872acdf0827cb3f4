#include "preload/runtime/bus_errors.h"

#include <ucontext.h>

#include <bit>

#include "core/host/libc.h"
#include "core/os/lock.h"
#include "core/os/sandbox.h"
#include "core/os/shield.h"

namespace heapmon {
namespace {

constexpr uint64_t kBus = signal_bit(SIGBUS);
// Linux never sends this signal, so only a program that blocks everything blocks it. A mask also changes where no hook
// sees it, as in siglongjmp, and this bit then tells whether the thread still blocks everything.
constexpr uint64_t kWitness = signal_bit(SIGSTKFLT);

struct Guard {
  Lock lock;
  bool (*rescue)(uintptr_t address);
  bool may_change_masks;
  SignalAction programs_action;
  // A vfork child shares this memory, but has actions of its own.
  uint32_t pid, fork_depth;
};
constinit Guard guard{};

[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_block_hidden = false;

uint64_t& first_word(sigset_t& set) { return *reinterpret_cast<uint64_t*>(&set); }
bool blocks_everything(uint64_t mask) { return (mask & (kBus | kWitness)) == (kBus | kWitness); }
bool is_hidden_in(uint64_t mask) { return is_block_hidden && (mask & kWitness) != 0; }
bool is_function(const SignalAction& action) { return action.handler != SIG_DFL && action.handler != SIG_IGN; }

// A fault needs no help: it happens again when the handler returns.
void send_again(const siginfo_t& info, bool is_for_any_thread) {
  const long process = system_call(SYS_getpid);
  if (is_for_any_thread) {
    if (system_call(SYS_rt_sigqueueinfo, process, SIGBUS, &info) != 0) system_call(SYS_kill, process, SIGBUS);
  } else {
    system_call(SYS_rt_tgsigqueueinfo, process, system_call(SYS_gettid), SIGBUS, &info);
  }
}

void on_bus_error(int number, siginfo_t* info, void* context) {
  const bool is_fault = info->si_code > 0 && info->si_code != SI_KERNEL && info->si_code != BUS_MCEERR_AO;
  if (is_fault && shielded([info] { return guard.rescue(reinterpret_cast<uintptr_t>(info->si_addr)); })) return;
  uint64_t& mask = first_word(static_cast<ucontext_t*>(context)->uc_sigmask);
  if (!is_fault && is_hidden_in(mask)) {
    mask |= kBus;
    change_signal_mask(SIG_BLOCK, kBus);
    return send_again(*info, info->si_code != SI_TKILL);
  }
  const SignalAction action = guard.programs_action;
  if (is_function(action)) {
    if ((action.flags & SA_RESETHAND) != 0) guard.programs_action.handler = SIG_DFL;
    return std::bit_cast<decltype(&on_bus_error)>(action.handler)(number, info, context);
  }
  if (!is_fault && action.handler == SIG_IGN) return;
  SignalAction{SIG_DFL}.install(SIGBUS);
  if (!is_fault) send_again(*info, false);
}

bool is_ours(const SignalAction& action) { return action.handler == std::bit_cast<void (*)(int)>(&on_bus_error); }

// With the mask and the flags of the program's handler, which it may have to call.
void install_handler() {
  const SignalAction& programs = guard.programs_action;
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  const uint64_t flags = is_function(programs) ? programs.flags : SA_ONSTACK | SA_RESTART;
  action.sa_flags = SA_SIGINFO | static_cast<int>(flags & (SA_ONSTACK | SA_RESTART | SA_NODEFER));
  first_word(action.sa_mask) = is_function(programs) ? programs.mask : 0;
  // libc's own name for sigaction, which no library stands in for. It supplies the code that a handler returns to.
  __sigaction(SIGBUS, &action, nullptr);
}

void take_over_action() {
  const SignalAction present = SignalAction::of(SIGBUS);
  if (!is_ours(present)) guard.programs_action = present;
  install_handler();
}

bool is_guarding() { return load_acquire(guard.rescue) != nullptr; }

}  // namespace

void guard_against_bus_errors(bool (*rescue)(uintptr_t address), bool may_change_masks) {
  if (!may_call(SYS_rt_sigaction)) return;
  const SignalsBlocked blocked;
  const Locked locked(guard.lock);
  guard.may_change_masks = may_change_masks;
  guard.pid = own_pid();
  guard.fork_depth = fork_depth;
  if (exchange(guard.rescue, rescue) == nullptr) take_over_action();
}

void stop_guarding() {
  if (!is_guarding()) return;
  const Locked locked(guard.lock);
  if (is_ours(SignalAction::of(SIGBUS))) guard.programs_action.install(SIGBUS);
  store_release(guard.rescue, nullptr);
}

ProgramsBusAction::ProgramsBusAction() : is_swapped_(is_guarding()) {
  if (!is_swapped_) return;
  mask_before_ = change_signal_mask(SIG_BLOCK, UINT64_MAX);
  guard.lock.lock();
  is_guarding_process_ = guard.fork_depth != fork_depth || guard.pid == own_pid();
  if (is_ours(SignalAction::of(SIGBUS))) guard.programs_action.install(SIGBUS);
}

ProgramsBusAction::~ProgramsBusAction() {
  if (!is_swapped_) return;
  if (is_guarding_process_ && is_guarding() && may_call(SYS_rt_sigaction)) take_over_action();
  guard.lock.unlock();
  change_signal_mask(SIG_SETMASK, mask_before_);
}

int change_programs_mask(int (*change)(int, const sigset_t*, sigset_t*), int how, const sigset_t* set, sigset_t* old) {
  const uint64_t asked = set != nullptr ? first_word(const_cast<sigset_t&>(*set)) : 0;
  const bool is_plain = !is_block_hidden && (how == SIG_UNBLOCK || !blocks_everything(asked));
  if (is_plain || !load_relaxed(guard.may_change_masks)) return change(how, set, old);

  const bool was_hidden = is_block_hidden;
  sigset_t passed{};
  sigset_t unwanted;
  if (old == nullptr) old = &unwanted;
  if (set == nullptr) how = SIG_BLOCK;
  first_word(passed) = how != SIG_UNBLOCK && blocks_everything(asked) ? asked & ~kBus : asked;
  // Before the call, which may deliver a SIGBUS that was pending.
  if (how != SIG_UNBLOCK && blocks_everything(asked)) {
    is_block_hidden = true;
  } else if ((how == SIG_UNBLOCK && (asked & kBus) != 0) || (how == SIG_SETMASK && (asked & kWitness) != 0)) {
    is_block_hidden = false;
  }
  const int result = change(how, &passed, old);
  if (result != 0) {
    is_block_hidden = was_hidden;
    return result;
  }
  const auto applied = [how](uint64_t before, uint64_t signals) {
    return how == SIG_SETMASK ? signals : how == SIG_BLOCK ? before | signals : before & ~signals;
  };
  const uint64_t real_mask = applied(first_word(*old), first_word(passed));
  if (was_hidden && (first_word(*old) & kWitness) != 0) first_word(*old) |= kBus;
  const uint64_t programs_mask = applied(first_word(*old), asked);
  // Without the witness it stays as it is, for a mask that is restored unseen, or by a vfork child's parent.
  if ((programs_mask & kWitness) != 0) is_block_hidden = blocks_everything(programs_mask);
  if ((programs_mask & ~real_mask & kBus) != 0 && !blocks_everything(programs_mask))
    change_signal_mask(SIG_BLOCK, kBus);
  return result;
}

void unblock_bus_errors() {
  if (!load_relaxed(guard.may_change_masks) || !blocks_everything(change_signal_mask(SIG_BLOCK, 0))) return;
  take_bus_errors();
}

void take_bus_errors() {
  if (!is_guarding()) return;
  is_block_hidden = true;
  change_signal_mask(SIG_UNBLOCK, kBus);
}

ProgramsMask::ProgramsMask() {
  if (!is_block_hidden) return;
  const uint64_t mask = change_signal_mask(SIG_BLOCK, 0);
  was_hidden_ = is_hidden_in(mask) && (mask & kBus) == 0;
  if (was_hidden_) change_signal_mask(SIG_BLOCK, kBus);
}

ProgramsMask::~ProgramsMask() {
  if (was_hidden_) change_signal_mask(SIG_UNBLOCK, kBus);
}

void pass_on_ignored_bus_errors(bool is_on) {
  if (!is_guarding() || guard.programs_action.handler != SIG_IGN) return;
  if (!is_on) return install_handler();
  if (is_ours(SignalAction::of(SIGBUS))) guard.programs_action.install(SIGBUS);
}

}  // namespace heapmon
