#include "core/track/timeline.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/format/accounting.h"
#include "core/os/shield.h"

namespace heapmon {

void Timeline::start(ProfileFile& profile, ResidentProbe probe) {
  profile_ = &profile;
  probe_ = probe;
  clear();
}

void Timeline::clear() {
  profile_->set_size(TableId::timeline, 0);
  step_ms_ = kFirstStepMs;
  highest_ = entry_bytes_ = 0;
  candidate_count_ = 0;
}

void Timeline::advance_to(uint64_t time_ms) {
  const uint64_t latest_ms = profile_->header().books.latest_ms;
  if (!is_point_due(time_ms)) return;
  shielded([&] {
    // After a quiet spell, one point shows where the heap got to and another that it stayed there.
    if (latest_ms > last_point_ms_ && time_ms > latest_ms + 2 * step_ms_) add_point(latest_ms);
    add_point(time_ms);
  });
}

void Timeline::admit(uint32_t id, format::Row& row) {
  const Locked locked(admission_lock_);
  if (load_relaxed(row.on_timeline) != 0) return;
  if (candidate_count_ < candidates_.size()) {
    candidates_[candidate_count_++] = id;
    return store_relaxed(row.on_timeline, 1);
  }
  uint32_t& smallest = *std::ranges::min_element(candidates_, {}, [&](uint32_t other) { return live_bytes(other); });
  // The margin keeps rows of one size from taking turns.
  store_relaxed(entry_bytes_, live_bytes(smallest) + live_bytes(smallest) / 4);
  if (live_bytes(id) <= entry_bytes_) return;
  store_relaxed(profile_->at<TableId::rows>(std::exchange(smallest, id)).on_timeline, 0);
  store_relaxed(row.on_timeline, 1);
  // Where rows fill and empty all the time, the smallest holds nothing, and every row would apply.
  if (++replacements_ > candidates_.size()) store_relaxed(entry_bytes_, live_bytes(id));
}

void Timeline::add_point(uint64_t time_ms) {
  if (profile_->size<TableId::timeline>() == format::kTimelinePoints) thin_out();
  const format::Totals& heap = profile_->header().books.totals[0];
  const int64_t live = std::max<int64_t>(heap.live_bytes, 0);
  last_point_ms_ = std::max(last_point_ms_, time_ms);
  format::TimelinePoint point{last_point_ms_,
                              static_cast<uint64_t>(live),
                              static_cast<uint64_t>(std::max(highest_, live)),
                              heap.allocations,
                              heap.bytes,
                              probe_ != nullptr ? probe_() : 0,
                              {}};
  const std::span rows(candidates_.data(), candidate_count_);
  std::sort(rows.begin(), rows.end(), [&](uint32_t a, uint32_t b) { return live_bytes(a) > live_bytes(b); });
  for (size_t i = 0; i < std::min(rows.size(), point.largest.size()) && live_bytes(rows[i]) > 0; ++i) {
    point.largest[i] = {rows[i], format::PackedBytes(live_bytes(rows[i]))};
  }
  profile_->append<TableId::timeline>(point);
  highest_ = live;
  entry_bytes_ = 0;
  replacements_ = 0;
}

void Timeline::rename_rows(std::span<const uint32_t> heirs) {
  for (uint32_t id = 0; id < profile_->size<TableId::timeline>(); ++id) {
    for (format::TimelinePoint::Share& share : profile_->at<TableId::timeline>(id).largest) {
      if (const uint32_t row = share.row; row < heirs.size()) share.row = heirs[row];
    }
  }
  const auto is_free = [&](uint32_t row) { return profile_->at<TableId::rows>(row).node == 0; };
  uint32_t* const first = candidates_.data();
  candidate_count_ = static_cast<size_t>(std::remove_if(first, first + candidate_count_, is_free) - first);
}

void Timeline::thin_out() {
  format::TimelinePoint* points = &profile_->at<TableId::timeline>(0);
  // A kill meanwhile loses the timeline rather than leaving it out of order.
  profile_->set_size(TableId::timeline, 0);
  order_stores();
  size_t count = format::kTimelinePoints;
  while (count > format::kTimelinePoints / 4 * 3) {
    step_ms_ *= 2;
    size_t kept = 1;
    for (const format::TimelinePoint& point : std::span(points + 1, count - 1)) {
      format::TimelinePoint& last = points[kept - 1];
      if (point.time_ms / step_ms_ != last.time_ms / step_ms_) {
        points[kept++] = point;
        continue;
      }
      const uint64_t highest = std::max(last.highest_bytes, point.highest_bytes);
      last = point;
      last.highest_bytes = highest;
    }
    count = kept;
  }
  profile_->set_size(TableId::timeline, count);
}

}  // namespace heapmon
