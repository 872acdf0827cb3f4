#include "core/track/sampler.h"

#include <bit>

#include "core/arch/processor.h"

namespace heapmon {
namespace {

// The library may not bring libm into the program. Both are good to about nine digits.

double natural_log(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const auto exponent = static_cast<double>(static_cast<int>(bits >> 52) - 1023);
  const auto mantissa = std::bit_cast<double>((bits & ((uint64_t{1} << 52) - 1)) | std::bit_cast<uint64_t>(1.0));
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int term = 19; term > 0; term -= 2) series = series * ratio * ratio + 1.0 / term;
  return 2 * ratio * series + exponent * 0.6931471805599453;
}

// 1 - exp(-x), from its series at x / 4096 and twelve doublings.
double chance_of_a_point(double means) {
  const double small = std::min(means, 40.0) / 4096;
  double chance = small * (1 - small / 2 * (1 - small / 3 * (1 - small / 4)));
  for (int doubling = 0; doubling < 12; ++doubling) chance *= 2 - chance;
  return chance;
}

}  // namespace

void Sampler::start(uint64_t mean_bytes, uint64_t seed) {
  mean_bytes_ = mean_bytes;
  random_.seed(seed);
  if (mean_bytes != 0) take_sample(0);
}

uint32_t Sampler::take_sample(uint64_t size) {
  const FloatingPointKept kept;
  return draw(size);
}

[[gnu::noinline]] uint32_t Sampler::draw(uint64_t size) {
  const auto mean = static_cast<double>(mean_bytes_);
  gap_ = static_cast<uint64_t>(std::min(-natural_log(random_.fraction()) * mean, 0x1p62));
  const double weight = 1 / chance_of_a_point((static_cast<double>(size) + 1) / mean);
  return static_cast<uint32_t>(std::clamp(weight + 1 - random_.fraction(), 1.0, double{UINT32_MAX}));
}

}  // namespace heapmon
