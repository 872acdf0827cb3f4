// What it takes to let code that a signal has interrupted run on, from the middle of the signal's handler.
#pragma once

#include <sys/syscall.h>
#include <ucontext.h>

#include <bit>
#include <csetjmp>
#include <cstdint>

// For a function that is returned to instead of called, and so finds the stack out of alignment.
#define HEAPMON_RETURNED_TO gnu::force_align_arg_pointer

namespace heapmon {

// glibc scrambles it with a word from the thread's descriptor.
inline uintptr_t stack_pointer_in(const __jmp_buf_tag& target) {
  constexpr size_t kStackPointerSlot = 6;
  uintptr_t guard = 0;
  asm("mov %%fs:0x30, %0" : "=r"(guard));
  return std::rotr(static_cast<uintptr_t>(target.__jmpbuf[kStackPointerSlot]), 17) ^ guard;
}

// The kernel keeps the number of the thread's last fault, so this may be about an earlier signal.
inline bool has_had_fault(const ucontext_t& context) { return context.uc_mcontext.gregs[REG_TRAPNO] != 0; }

// With a shadow stack, the processor checks every return address. Without one, this instruction does nothing.
inline bool are_returns_checked() {
  uintptr_t shadow_stack = 0;
  asm volatile("rdsspq %0" : "+r"(shadow_stack));
  return shadow_stack != 0;
}

// Does what the handler's return would do.
[[noreturn]] inline void resume(ucontext_t& context) {
  asm volatile("mov %0, %%rsp\nsyscall" : : "r"(&context), "a"(SYS_rt_sigreturn) : "memory");
  __builtin_unreachable();
}

}  // namespace heapmon
