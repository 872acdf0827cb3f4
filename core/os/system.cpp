#include "core/os/system.h"

#include <linux/membarrier.h>
#include <sys/single_threaded.h>

#include <cerrno>
#include <csignal>
#include <ctime>

namespace heapmon {
namespace {

constexpr uint64_t bit_of(int signal) { return uint64_t{1} << (signal - 1); }

uint64_t change_signal_mask(int how, uint64_t signals) {
  uint64_t before = 0;
  system_call(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
  return before;
}

}  // namespace

uint64_t block_signals() { return change_signal_mask(SIG_BLOCK, ~bit_of(kUnblockableSignal)); }

SignalsBlocked::~SignalsBlocked() { change_signal_mask(SIG_SETMASK, before_); }

Unstoppable::Unstoppable() {
  constexpr uint64_t kFaults = bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGTRAP) | bit_of(SIGSYS);
  constexpr uint64_t kHeldBack = ~(kFaults | bit_of(kUnblockableSignal) | bit_of(SIGKILL) | bit_of(SIGSTOP));
  if (__libc_single_threaded == 0) newly_blocked_ = kHeldBack & ~change_signal_mask(SIG_BLOCK, kHeldBack);
}

// What was blocked meanwhile stays so.
Unstoppable::~Unstoppable() {
  if (newly_blocked_ != 0) change_signal_mask(SIG_UNBLOCK, newly_blocked_);
}

bool is_readable(uintptr_t address) {
  // The kernel reads the new mask before it refuses the unknown operation.
  return address != 0 && system_call(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) != -EFAULT;
}

void sleep_microseconds(long microseconds) {
  const timespec span{microseconds / 1'000'000, microseconds % 1'000'000 * 1000};
  system_call(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &span, nullptr);
}

void wait_until_thread_is_gone(uint32_t tid) {
  const long pid = system_call(SYS_getpid);
  for (int attempt = 0; attempt < 5000 && system_call(SYS_tgkill, pid, tid, 0) == 0; ++attempt) sleep_microseconds(20);
}

void prepare_thread_fence() { system_call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0); }

void fence_all_threads() {
  if (system_call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) return;
  // Where the call is forbidden: no processor holds a store back for anything like this long.
  sleep_microseconds(1000);
}

uint64_t take_number(std::string_view& text, unsigned base) {
  uint64_t value = 0;
  while (!text.empty()) {
    const size_t digit = std::string_view("0123456789abcdef").find(text.front());
    text.remove_prefix(1);
    if (digit >= base) break;
    value = value * base + digit;
  }
  return value;
}

}  // namespace heapmon
