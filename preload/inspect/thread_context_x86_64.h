// What sampling a thread must know about the processor.
#pragma once

#include <sys/syscall.h>
#include <ucontext.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "core/arch/processor.h"
#include "core/arch/registers.h"
#include "core/format/thread_sample.h"

namespace heapmon::inspect {

inline format::SampledRegisters registers_in(const ucontext_t& context) {
  format::SampledRegisters registers{};
  for (unsigned number = 0;
       const int slot : {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
                         REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP}) {
    registers.set(number++, context.uc_mcontext.gregs[slot]);
  }
  return registers;
}

// poll, nanosleep and their like fail with EINTR after any handler. This makes the thread issue the call again. The
// context lacks the call's number, so the thread goes back to the instruction that loaded it.
inline void repeat_interrupted_call(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  const auto next = static_cast<uintptr_t>(registers[REG_RIP]);
  constexpr uintptr_t kLoadAndCallBytes = 7;
  const bool has_just_failed = registers[REG_RAX] == -EINTR && registers[REG_RCX] == registers[REG_RIP];
  if (!has_just_failed || (next - 1) % kPageBytes + 1 < kLoadAndCallBytes) return;
  const auto* code = reinterpret_cast<const uint8_t*>(next - kLoadAndCallBytes);
  uint32_t number = 0;
  std::memcpy(&number, code + 1, sizeof number);
  const bool is_load_and_call = code[0] == 0xb8 && number < 1024 && code[5] == 0x0f && code[6] == 0x05;
  if (is_load_and_call && number != SYS_close) registers[REG_RIP] -= kLoadAndCallBytes;
}

}  // namespace heapmon::inspect
