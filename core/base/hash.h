// Hashing and random numbers for the library. Not proof against an adversary.
#pragma once

#include <cstdint>

namespace heapmon {

inline constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// Folds a word into a hash. Every bit of either affects every bit of the result.
[[gnu::always_inline]] inline uint64_t mix(uint64_t hash, uint64_t word) {
  const __uint128_t product = static_cast<__uint128_t>(hash ^ word ^ 0x5851f42d4c957f2d) * kGoldenRatio;
  return (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) + hash;
}

class Random {
 public:
  void seed(uint64_t value) { state_ = mix(0, value); }

  uint64_t next() {
    state_ += kGoldenRatio;
    return mix(mix(0, state_), state_);
  }

 private:
  uint64_t state_;
};

}  // namespace heapmon
