// Keeps the heap's history in the profile: a bounded number of points, each with the largest rows. When the points run
// out, neighbours are merged and new ones come half as often. One thread calls at a time, but for note_row(),
// which any thread may call while the others only note heights.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/track/profile_file.h"

namespace heapmon {

class Timeline {
 public:
  // Returns the process's resident bytes, or 0.
  using ResidentProbe = uint64_t (*)();
  void start(ProfileFile& profile, ResidentProbe probe);
  void clear();

  [[nodiscard]] bool is_point_due(uint64_t time_ms) const { return time_ms >= last_point_ms_ + step_ms_; }
  // Call before anything that happened at `time_ms` is applied.
  void advance_to(uint64_t time_ms);
  void add_point(uint64_t time_ms);

  // After a fold. A point may then name a row more than once.
  void rename_rows(std::span<const uint32_t> heirs);

  void note_height(int64_t bytes) { highest_ = std::max(highest_, bytes); }
  void note_row(uint32_t id, format::Row& row) {
    if (load_relaxed(row.on_timeline) == 0 && row.counts.changing_live_bytes() > load_relaxed(entry_bytes_))
      admit(id, row);
  }

 private:
  static constexpr uint64_t kFirstStepMs = 4;

  [[nodiscard]] int64_t live_bytes(uint32_t row) const {
    return profile_->at<TableId::rows>(row).counts.changing_live_bytes();
  }
  void admit(uint32_t id, format::Row& row);
  void thin_out();

  ProfileFile* profile_;
  ResidentProbe probe_;
  uint64_t step_ms_, last_point_ms_;
  int64_t highest_;
  // Scanning every row for each point would cost too much, so rows that grow large apply for a place here.
  alignas(64) int64_t entry_bytes_;
  Lock admission_lock_;
  size_t candidate_count_, replacements_;  // Those since the last point.
  std::array<uint32_t, 2 * format::kTimelineRows> candidates_;
};

}  // namespace heapmon
