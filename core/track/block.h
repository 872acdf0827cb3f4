// What is remembered of a live block, so that its free can be charged to the row that made it.
#pragma once

#include <algorithm>
#include <cstdint>

namespace heapmon {

// A time in 22 bits: exact to the millisecond for two minutes, and from then on to about one part in 100,000.
class Birth {
 public:
  static constexpr unsigned kBits = 22;

  static constexpr uint32_t encode(uint64_t time_ms) {
    const auto shift = static_cast<unsigned>(std::max(0, 64 - __builtin_clzll(time_ms | 1) - int{kDigits}));
    return static_cast<uint32_t>(time_ms >> shift) << kShiftBits | shift;
  }
  static constexpr uint64_t decode(uint32_t birth) { return uint64_t{birth >> kShiftBits} << (birth & kShiftMask); }

 private:
  static constexpr unsigned kShiftBits = 5, kShiftMask = 31, kDigits = kBits - kShiftBits;
};

inline constexpr unsigned kRowBits = 22;

// A row's id, or 0, and some bits of its stack's hash, which the stack's other rows share.
struct TaggedRow {
  uint32_t id;
  uint16_t tag;
};

struct Block {
  uint64_t size;
  uint32_t row;  // 0 if there is no such block.
  uint32_t birth;
  uint32_t weight;  // How many blocks it stands for: 1 unless it is a sample.
};

}  // namespace heapmon
