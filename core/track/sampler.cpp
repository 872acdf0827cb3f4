#include "core/track/sampler.h"

#include <bit>

namespace heapmon {
namespace {

// A hook may not touch the floating-point registers, so a number below 1 is held here as that many 2^-64ths.
// The results are good to about six digits at worst, and usually to nine.
__extension__ using Wide = unsigned __int128;

uint64_t times(uint64_t first, uint64_t second) { return static_cast<uint64_t>(Wide{first} * second >> 64); }

// -log(fraction), with 32 bits after the point. Squaring a number doubles its logarithm, which brings out one bit.
uint64_t minus_log(uint64_t fraction) {
  constexpr uint64_t kLogOfTwo = 0xb17217f7d1cf79ab;
  const int zeros = std::countl_zero(fraction | 1U);
  uint64_t mantissa = (fraction | 1U) << zeros;
  uint64_t bits = 0;
  for (int bit = 0; bit < 32; ++bit) {
    mantissa = times(mantissa, mantissa);
    const uint64_t is_high = mantissa >> 63;
    bits = bits << 1 | is_high;
    mantissa <<= 1 - is_high;
  }
  return times((static_cast<uint64_t>(zeros + 1) << 32) - bits, kLogOfTwo);
}

// 1 - exp(-bytes / mean_bytes), from its series at a 4096th of that and twelve doublings.
uint64_t chance_of_a_point(Wide bytes, uint64_t mean_bytes) {
  if (bytes >= Wide{mean_bytes} * 32) return UINT64_MAX;
  const auto small = static_cast<uint64_t>((bytes << 52) / mean_bytes);
  uint64_t chance = small;
  for (const uint64_t term : {4, 3, 2}) chance = small - times(small, chance) / term;
  for (int doubling = 0; doubling < 12; ++doubling) chance += chance - times(chance, chance);
  return std::max<uint64_t>(chance, 1);
}

}  // namespace

void Sampler::start(uint64_t mean_bytes, uint64_t seed) {
  mean_bytes_ = mean_bytes;
  random_.seed(seed);
  if (mean_bytes != 0) take_sample(0);
}

uint32_t Sampler::take_sample(uint64_t size) {
  gap_ = static_cast<uint64_t>(std::min(Wide{minus_log(random_.next())} * mean_bytes_ >> 32, Wide{1} << 62));
  const Wide weight = (Wide{1} << 96) / chance_of_a_point(Wide{size} + 1, mean_bytes_);
  return static_cast<uint32_t>(std::min<Wide>((weight + (random_.next() >> 32)) >> 32, UINT32_MAX));
}

}  // namespace heapmon
