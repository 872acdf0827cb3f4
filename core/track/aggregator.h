// Applies trace buffers to the profile's rows, totals and timeline, through journals, so that the process may be
// killed at any instruction. One thread calls at a time, but for apply_rows(). Each of the others, but for settle(),
// needs every settled buffer to be in its rows.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/track/profile_file.h"
#include "core/track/timeline.h"

namespace heapmon {

class Aggregator {
 public:
  void start(ProfileFile& profile, Timeline::ResidentProbe probe);

  // Whether the buffers that were settled before this one must be in their rows first.
  [[nodiscard]] bool needs_rows(const format::Buffer& buffer) const;
  // False for a buffer that is to be discarded.
  bool settle(format::Buffer& buffer);
  // With `is_shared`, other threads may be doing the same with other buffers, or settling.
  void apply_rows(format::Buffer& buffer, bool is_shared);
  // Moves the timeline on; if `is_final`, up to this very moment.
  void pass_time(uint64_t time_ms, bool is_final);
  // Zeroes every figure, and starts the given generation.
  void clear(uint32_t generation, uint64_t time_ms);

  // The steps of a fold. merge_rows() frees `from`, and `heirs` gives for each row the one that now has its figures.
  void fold_row(uint32_t id, uint32_t node, uint16_t thread);
  void merge_rows(uint32_t from, uint32_t into);
  void rename_rows(std::span<const uint32_t> heirs);
  void note_fold_step();

 private:
  class Change;

  void commit_merge(uint32_t from, uint32_t into);
  void zero_figures(uint64_t time_ms);

  ProfileFile* profile_;
  Timeline timeline_;
  struct alignas(64) RowLock {
    Lock lock;
  };
  std::array<RowLock, 256> row_locks_;
};

}  // namespace heapmon
