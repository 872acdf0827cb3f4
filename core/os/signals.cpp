#include "core/os/signals.h"

namespace heapmon {

uint64_t change_signal_mask(int how, uint64_t signals) {
  uint64_t before = 0;
  system_call(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
  return before;
}

uint64_t hold_back_signals() {
  constexpr uint64_t kFaults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGTRAP) | signal_bit(SIGSYS);
  constexpr uint64_t kHeldBack =
      ~(kFaults | signal_bit(kUnblockableSignal) | signal_bit(SIGKILL) | signal_bit(SIGSTOP));
  uint64_t before = kHeldBack;  // Stays if the call is refused.
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &kHeldBack, &before, sizeof before);
  return kHeldBack & ~before;
}

// What was blocked meanwhile stays so.
void unblock_signals(uint64_t signals) {
  if (signals != 0) change_signal_mask(SIG_UNBLOCK, signals);
}

uint64_t block_signals() {
  return change_signal_mask(SIG_BLOCK, ~(signal_bit(kUnblockableSignal) | signal_bit(SIGBUS)));
}

}  // namespace heapmon
