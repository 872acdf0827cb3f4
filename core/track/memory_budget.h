// HEAPMON_MEMORY is one budget for all that could grow with the run. It is meant for the stacks, but the block table
// may borrow a part that they have not used yet, and so stay fast for a heap that suits it badly.
// Any thread may call, and one at a time may borrow. Nothing blocks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/atomic.h"

namespace heapmon {

class MemoryBudget {
 public:
  // 0 is no limit.
  void start(uint64_t bytes) { total_ = bytes == 0 ? kUnlimited : std::clamp(bytes, kLeast, kUnlimited); }

  [[nodiscard]] bool is_unlimited() const { return total_ == kUnlimited; }
  [[nodiscard]] uint64_t for_stacks() const { return total_ - load_relaxed(lent_); }
  void note_stacks(uint64_t bytes) { store_relaxed(stacks_, bytes); }

  // All loans together may come to the total divided by `parts`.
  [[nodiscard]] bool can_lend(uint64_t bytes, uint64_t parts) const {
    const uint64_t all = lent() + bytes;
    return all <= total_ / parts && all + load_relaxed(stacks_) <= total_;
  }
  void lend(uint64_t bytes) { store_relaxed(lent_, lent() + bytes); }
  [[nodiscard]] uint64_t lent() const { return load_relaxed(lent_); }

  // Whether one more thread may have a large cache of recent stacks. These are not paid from the budget.
  bool grant_large_cache() {
    return is_unlimited() || (load_relaxed(large_caches_) < kLargeCaches && fetch_add(large_caches_, 1) < kLargeCaches);
  }

 private:
  static constexpr uint64_t kLeast = 256 << 10, kUnlimited = uint64_t{1} << 44;
  static constexpr uint32_t kLargeCaches = 16;

  uint64_t total_, lent_, stacks_;
  uint32_t large_caches_;
};

}  // namespace heapmon
