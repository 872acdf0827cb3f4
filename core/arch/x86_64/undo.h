// While threads run, only a single instruction can be replaced by a jump, and a function's first ones are too short for
// that. But they mostly push registers and copy arguments, and that can be taken back. So a later instruction makes way
// for the jump, and the code that this class writes puts the thread back as it was at the function's start.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/arch/x86_64/prologue.h"

namespace heapmon {

class Undo {
 public:
  static constexpr size_t kMostBytes = 32;

  // Takes a function's instructions in order. False for one that cannot be taken back; nothing more may be added then.
  bool add(const uint8_t* code, const Instruction& instruction);

  // It restores the stack pointer, and each register that the function preserves or has read.
  [[nodiscard]] std::span<const uint8_t> code() const { return std::span(bytes_).last(size_); }

 private:
  bool prepend(std::span<const uint8_t> bytes);
  bool use(unsigned reads, unsigned writes);

  std::array<uint8_t, kMostBytes> bytes_{};
  size_t size_ = 0;
  // Sets of registers, about the values that they had at the start.
  unsigned overwritten_ = 0, needed_ = 0, pushed_ = 0;
};

// For a function that begins by calling another with nothing but one argument, or by jumping to it: where that leads.
// Otherwise 0.
uintptr_t forwarded_to(const uint8_t* function);

}  // namespace heapmon
