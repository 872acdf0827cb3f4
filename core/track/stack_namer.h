// Turns a hook's caller into a row: from the thread's recent stacks if it can, else by an unwind and the shared table.
// Only the owning thread calls, while it is recording. A new stack or module takes a lock.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "core/track/recent_stacks.h"
#include "core/track/tracker.h"

namespace heapmon {

// Statistics that a thread gathers for itself, and adds to the profile's at each tick.
struct Tally {
  void add(Statistic which, uint64_t amount = 1) { counts[which] += amount; }
  // `depth` is the row's, and `limit` the setting.
  void add_stacks(uint64_t stacks, uint32_t depth, uint32_t limit) {
    const uint64_t frames = stacks * std::min(depth, limit);
    add(Statistic::stacks_taken, stacks);
    add(Statistic::stack_cache_lookups, stacks);
    add(Statistic::frames_taken, frames);
    add(Statistic::frames_reused, frames);
    add(Statistic::stacks_truncated, depth > limit ? stacks : 0);
  }
  void flush(const ProfileFile& profile);

  format::Statistics counts;
};

// More than the hooks ever put between the reference unwinder and their caller.
inline constexpr uint32_t kOwnFrames = 16;
constexpr size_t namer_storage_bytes(uint32_t depth) {
  return Memento::storage_bytes(depth) + depth * sizeof(uint64_t) + (depth + kOwnFrames) * sizeof(void*);
}

class StackNamer {
 public:
  // For a new thread or recording. False if there is no memory.
  bool start(Tracker& tracker, Tally& tally);
  // After anything that may have changed the thread's group, its scope or the code's epoch.
  void update(uint16_t thread, uint16_t scope);
  // While a hook's return address is replaced. Its place is null for none.
  void note_diverted_return(DivertedReturn diverted) { diverted_ = diverted; }
  // While it is not empty, row() takes it for the stack, and does not look at the caller.
  void give_stack(std::span<void* const> stack) { given_ = {stack.data(), stack.size()}; }
  void forget_stacks() {
    memento_.forget();
    recent_.forget_shapes();
  }

  // Null unless the stack is at hand; then row_after_miss() finds it.
  [[gnu::always_inline]] const TaggedRow* recent_heap_row(Caller caller, uint64_t size) {
    return recent_.find_quickly(caller, salt(size, format::Kind::heap));
  }
  TaggedRow row_after_miss(Caller caller, uint64_t size, format::Kind kind);
  TaggedRow row(Caller caller, uint64_t size, format::Kind kind);

  [[nodiscard]] uint32_t code_epoch() const { return code_epoch_; }

  ThreadOrigin origin(Caller caller, uintptr_t start_routine);

  // Whether an allocation by this thread now is the reference unwinder's own.
  [[nodiscard]] bool is_in_reference_unwinder() const { return is_in_reference_unwinder_; }

 private:
  static constexpr uint32_t kUsualDepth = 256, kMissesForLargeCache = 2048, kStacksPerReview = 61;

  // The highest bit stands for the size class.
  [[nodiscard]] uint64_t salt(uint64_t size, format::Kind kind) const {
    return heap_salt_ + highest_bit(size | 1) + (static_cast<uint64_t>(kind) << 56);
  }
  uint32_t early_folded_row(uint64_t choice);
  TaggedRow row_of_memento(uint64_t size, format::Kind kind);
  std::span<void* const> reference_stack(Caller caller, Backtrace backtrace);
  [[nodiscard]] bool agrees(uint32_t row, std::span<void* const> reference) const;

  uint64_t heap_salt_;
  DivertedReturn diverted_;
  Tracker* tracker_;
  Tally* tally_;
  Context context_;
  uint32_t code_epoch_, depth_, storage_recording_;
  bool is_in_reference_unwinder_;
  uint32_t misses_, new_stacks_;
  void* large_storage_;
  uint64_t* fold_states_;  // Of the memento's outer frames; see EarlyFolds.
  uint32_t known_fold_states_;
  void** addresses_;
  struct {
    void* const* addresses;
    size_t count;
  } given_;
  Memento memento_;
  RecentStacks recent_;
  alignas(64) std::array<char, namer_storage_bytes(kUsualDepth)> storage_;
};

}  // namespace heapmon
