// What a thread has in its open buffer is hidden from the other threads, so it makes the peak uncertain. The thread
// therefore submits the buffer once its net bytes have moved by a limit. This class chooses that limit.
//
// A low limit makes the peak precise, and a high one makes the thread fast. The limit starts as a small share of the
// peak so far, and rises while the thread spends more than a sliver of its time on the submissions that it forces.
// Only the owning thread calls.
#pragma once

#include <algorithm>
#include <cstdint>

namespace heapmon {

class NetLimit {
 public:
  // Every limit is a multiple of the least.
  static constexpr uint32_t kLeast = 256, kMost = 32 << 10;

  [[nodiscard]] uint32_t bytes(uint64_t peak_bytes, uint64_t threads) const {
    const uint64_t share = std::clamp<uint64_t>(peak_bytes / (kPartsOfPeak * threads), kLeast, kMost);
    return static_cast<uint32_t>(std::min<uint64_t>(share / kLeast * kLeast << (effort_ / kEffortPerDoubling), kMost));
  }

  void note_forced_submission(uint32_t records) {
    effort_ = std::min(effort_ + kEffortPerSubmission + records, kMostEffort);
  }
  void pass_time(uint64_t milliseconds) { effort_ -= std::min(effort_, milliseconds * kEffortPerMillisecond); }

 private:
  static constexpr uint64_t kPartsOfPeak = 256;

  // The unit of effort is what it takes to open and drain one record, which is some tens of nanoseconds.
  static constexpr uint64_t kEffortPerSubmission = 16, kEffortPerMillisecond = 16, kEffortPerDoubling = 256;
  static constexpr uint64_t kMostEffort = 8 * kEffortPerDoubling - 1;
  static_assert(kLeast << (kMostEffort / kEffortPerDoubling) == kMost);

  uint64_t effort_;
};

}  // namespace heapmon
