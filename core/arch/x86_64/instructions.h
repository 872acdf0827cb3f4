// Recognises a few instructions in the code of this process, without a decoder.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

namespace heapmon {

inline constexpr uintptr_t kInstructionAlignment = 1;

// Calls `visit(target)` for each direct jump in the code. Bytes inside other instructions may look like a jump too, so
// the caller must check the target.
template <class Visit>
void for_each_possible_jump(uintptr_t start, uintptr_t end, Visit visit) {
  const auto byte = [](uintptr_t address) { return *reinterpret_cast<const uint8_t*>(address); };
  for (uintptr_t at = start; at + 2 <= end; ++at) {
    if (byte(at) == 0xeb) visit(at + 2 + static_cast<int8_t>(byte(at + 1)));
    const bool is_conditional = at > start && byte(at - 1) == 0x0f && (byte(at) & 0xf0) == 0x80;
    if ((byte(at) != 0xe9 && !is_conditional) || at + 5 > end) continue;
    int32_t distance = 0;
    std::memcpy(&distance, reinterpret_cast<const void*>(at + 1), sizeof distance);
    visit(at + 5 + distance);
  }
}

// Calls `visit(from, target)` for each long jump or call in a copy of the code at `address`. The same caution holds.
template <class Visit>
void for_each_possible_branch(std::span<const uint8_t> code, uintptr_t address, Visit visit) {
  for (size_t at = 1; at + 5 <= code.size(); ++at) {
    const bool is_conditional = code[at - 1] == 0x0f && (code[at] & 0xf0) == 0x80;
    if ((code[at] & 0xfe) != 0xe8 && !is_conditional) continue;
    int32_t distance = 0;
    std::memcpy(&distance, &code[at + 1], sizeof distance);
    visit(address + at, address + at + 5 + distance);
  }
}

}  // namespace heapmon
