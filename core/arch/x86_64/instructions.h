// Recognises a few instructions in the code of this process, without a decoder.
#pragma once

#include <cstdint>
#include <cstring>

namespace heapmon {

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

}  // namespace heapmon
