// A tracer that stops a thread on AArch64 is not told whether it is in a system call. The kernel has already forgotten
// the call's number. If it will restart the call, it has put the thread back on the `svc` instruction. If not, the
// thread stands after that instruction, and the result has overwritten the first argument.
//
// The kernel still has that argument, and shows it in /proc/TID/syscall once the tracer has given it a number again.
// `read(address, value)` reads the thread's memory, and returns whether it could.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/arch/aarch64/registers.h"

namespace heapmon::aarch64 {

inline constexpr size_t kCallNumber = 8;  // The register that holds it.

// The thread makes a call as soon as it goes on, mostly for the second time.
template <class Read>
bool is_at_call(const Registers& registers, Read read) {
  uint32_t instruction = 0;
  return read(registers[kProgramCounter], instruction) && instruction == kSystemCallInstruction;
}

// A thread that has just come back from a signal's handler stands there too, with the result of a call that the signal
// has ended. The kernel then has the argument of rt_sigreturn instead. The signal's frame, which is still below the
// stack pointer, gives that away.
template <class Read>
bool has_just_made_call(const Registers& registers, Read read) {
  constexpr uintptr_t kSmallestFrame = sizeof(siginfo_t) + sizeof(ucontext_t), kMostExtraBytes = 16 << 10;
  uint32_t instruction = 0;
  if (!read(registers[kProgramCounter] - sizeof instruction, instruction) || instruction != kSystemCallInstruction)
    return false;
  // The frame ends with a copy of these two.
  const uintptr_t record = (registers[kStackPointer] - 16) / 16 * 16;
  std::array<uintptr_t, 2> copy{};
  if (!read(record, copy) || copy != std::array{registers[kFramePointer], registers[kReturnAddress]}) return true;
  for (uintptr_t extra = 0; extra <= kMostExtraBytes; extra += 16) {
    Registers saved{};
    if (!read(record - kSmallestFrame - extra + place_in_signal_frame(0), saved)) break;
    if (saved == registers) return false;
  }
  return true;
}

}  // namespace heapmon::aarch64
