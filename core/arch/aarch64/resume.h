// What it takes to let code that a signal has interrupted run on, from the middle of the signal's handler.
#pragma once

#include <sys/syscall.h>
#include <ucontext.h>

#include <csetjmp>
#include <cstdint>
#include <cstring>

#include "core/arch/aarch64/registers.h"

// For a function that is returned to instead of called. The stack is always aligned.
#define HEAPMON_RETURNED_TO gnu::noinline

namespace heapmon {

// glibc scrambles it with a private word of the loader's, which a buffer with a known stack pointer gives away.
[[gnu::noinline]] inline uintptr_t stack_pointer_in(const __jmp_buf_tag& target) {
  constexpr size_t kStackPointerSlot = 13;
  jmp_buf known;
  _setjmp(known);
  uintptr_t own = 0;
  asm volatile("mov %0, sp" : "=r"(own));
  return target.__jmpbuf[kStackPointerSlot] ^ known[0].__jmpbuf[kStackPointerSlot] ^ own;
}

// The kernel keeps the cause of the thread's last fault, so this may be about an earlier signal.
inline bool has_had_fault(const ucontext_t& context) {
  const auto& records = context.uc_mcontext.__reserved;
  _aarch64_ctx record{};
  for (size_t at = 0; at + sizeof record <= sizeof records; at += record.size) {
    std::memcpy(&record, &records[at], sizeof record);
    if (record.magic == ESR_MAGIC) return true;
    if (record.size == 0) break;
  }
  return context.uc_mcontext.fault_address != 0;
}

// With a guarded control stack, the processor checks every return address. The instruction is chkfeat, which then
// clears the bit, and otherwise does nothing.
inline bool are_returns_checked() {
  register uintptr_t features asm("x16") = 1;
  asm volatile("hint #40" : "+r"(features));
  return features == 0;
}

// Does what the handler's return would do.
[[noreturn]] inline void resume(ucontext_t& context) {
  char* const frame = reinterpret_cast<char*>(&context) - kSignalContextOffset;
  register long call asm("x8") = SYS_rt_sigreturn;
  asm volatile("mov sp, %0\nsvc #0" : : "r"(frame), "r"(call) : "memory");
  __builtin_unreachable();
}

}  // namespace heapmon
