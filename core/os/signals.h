// The calling thread's signal mask and the process's handlers, in the kernel's own form. libc's functions would hide
// the signals that it keeps for itself. Any thread may call; nothing blocks.
#pragma once

#include <csignal>
#include <cstdint>

#include "core/os/system_calls.h"

namespace heapmon {

// glibc keeps it for itself, and lets no thread block it: setuid waits for every thread to answer it.
inline constexpr int kUnblockableSignal = 33;

constexpr uint64_t signal_bit(int number) { return uint64_t{1} << (number - 1); }

// Returns the mask before.
uint64_t change_signal_mask(int how, uint64_t signals);

// Blocks every signal but those of faults, which would kill the process if they were blocked. Returns the signals
// that were not blocked before.
uint64_t hold_back_signals();
void unblock_signals(uint64_t signals);

// Blocks all that can be, except SIGBUS, which tells that the profile's file has failed. Returns the mask before.
uint64_t block_signals();

// Does so for a scope. Not for a hook's usual path.
class SignalsBlocked {
 public:
  SignalsBlocked() : before_(block_signals()) {}
  ~SignalsBlocked() { change_signal_mask(SIG_SETMASK, before_); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  uint64_t before_;
};

struct SignalAction {
  void (*handler)(int);
  uint64_t flags = 0;
  void (*restorer)(int) = nullptr;
  uint64_t mask = 0;

  static SignalAction of(int number) {
    SignalAction action{};
    system_call(SYS_rt_sigaction, number, nullptr, &action, sizeof mask);
    return action;
  }
  void install(int number) const { system_call(SYS_rt_sigaction, number, this, nullptr, sizeof mask); }
};

}  // namespace heapmon
