// Recognises a few instructions in the code of this process, without a decoder.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "core/arch/aarch64/prologue.h"

namespace heapmon {

using aarch64::forwarded_to;

inline constexpr uintptr_t kInstructionAlignment = aarch64::kInstructionBytes;

// Calls `visit(target)` for each direct jump in the code. Data among it may look like a jump too, so the caller must
// check the target.
template <class Visit>
void for_each_possible_jump(uintptr_t start, uintptr_t end, Visit visit) {
  for (uintptr_t at = start; at + aarch64::kInstructionBytes <= end; at += aarch64::kInstructionBytes) {
    const uint32_t instruction = *reinterpret_cast<const uint32_t*>(at);
    if (const auto target = aarch64::target_of_condition(instruction, at)) visit(*target);
    if (const auto target = aarch64::target_of_jump_or_call(instruction, at); target && !aarch64::is_call(instruction))
      visit(*target);
  }
}

// Calls `visit(from, target)` for each jump or call in a copy of the code at `address`. The same caution holds.
template <class Visit>
void for_each_possible_branch(std::span<const uint8_t> code, uintptr_t address, Visit visit) {
  uint32_t instruction = 0;
  for (size_t at = -address % sizeof instruction; at + sizeof instruction <= code.size(); at += sizeof instruction) {
    std::memcpy(&instruction, &code[at], sizeof instruction);
    if (const auto target = aarch64::target_of_condition(instruction, address + at)) visit(address + at, *target);
    if (const auto target = aarch64::target_of_jump_or_call(instruction, address + at)) visit(address + at, *target);
  }
}

}  // namespace heapmon
