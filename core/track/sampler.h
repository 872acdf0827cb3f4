// A thread's random choices: which allocations to record when sampling, and which calls to time.
// Only the owning thread calls; nothing blocks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/hash.h"

namespace heapmon {

// Sample points fall on the stream of allocated bytes with exponential gaps, and a block that holds one is recorded.
// Each block counts as one byte longer than it is, so that empty ones have a chance too.
class Sampler {
 public:
  void start(uint64_t mean_bytes, uint64_t seed);

  // Uses up the block's bytes if they hold no sample point.
  [[gnu::always_inline]] bool skips(uint64_t size) {
    if (size >= gap_) return false;
    gap_ -= size + 1;
    return true;
  }

  // 0 for a block that is not sampled. Otherwise how many blocks it stands for: one over its chance of being
  // sampled, rounded up or down at random so that sums are unbiased.
  uint32_t weigh(uint64_t size) { return skips(size) ? 0 : take_sample(size); }

  // Changes with every allocation.
  [[nodiscard]] uint64_t position() const { return gap_; }

 private:
  uint32_t take_sample(uint64_t size);

  uint64_t gap_;
  uint64_t mean_bytes_;
  Random random_;
};

// Times every call at first, and then ever fewer, down to about one in a thousand.
class TimingChoice {
 public:
  void start(uint64_t seed) {
    random_.seed(seed);
    gap_ = calls_ = 0;
    weight_ = 1;
  }

  [[gnu::always_inline]] bool skips() { return --gap_ >= 0; }

  // 0 for a call that is not to be timed; otherwise how many calls it stands for.
  uint32_t weigh() {
    if (skips()) return 0;
    const uint32_t weight = weight_;
    calls_ = std::min(calls_ + weight, kRarest * kCallsPerStep);
    weight_ = std::max(calls_ / kCallsPerStep, 1U);
    gap_ = static_cast<int32_t>(random_.next() % (2 * weight_ - 1));
    return weight;
  }

 private:
  static constexpr uint32_t kRarest = 1024, kCallsPerStep = 256;

  int32_t gap_;
  uint32_t weight_, calls_;
  Random random_;
};

}  // namespace heapmon
