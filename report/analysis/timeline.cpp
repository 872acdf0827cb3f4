#include "report/analysis/timeline.h"

#include <algorithm>
#include <utility>

namespace heapmon {
namespace {

// Names no more rows than a recorded point does, so that a site's share does not jump at this one.
TimelinePoint point_from_rows(const Profile& profile, uint64_t time_ms, int64_t Figures::*bytes) {
  TimelinePoint point;
  point.time_ms = time_ms;
  for (RowId id = 0; id < profile.rows.size(); ++id) {
    const Row& row = profile.rows[id];
    if (row.kind != Kind::heap || row.figures.*bytes <= 0) continue;
    point.live_bytes += row.figures.*bytes;
    point.largest.push_back({id, static_cast<float>(row.figures.*bytes)});
  }
  point.highest_bytes = point.live_bytes;
  const size_t kept = std::min(point.largest.size(), format::kTimelineRows);
  std::ranges::partial_sort(point.largest, point.largest.begin() + kept, std::greater{},
                            &TimelinePoint::Share::live_bytes);
  point.largest.resize(kept);
  return point;
}

}  // namespace

std::vector<TimelinePoint> whole_timeline(const Profile& profile) {
  const Process& process = profile.processes[profile.peak_process];
  std::vector<TimelinePoint> points(1);
  points[0].time_ms = process.cleared_ms;
  std::ranges::copy_if(profile.timeline, std::back_inserter(points),
                       [&](const TimelinePoint& point) { return point.time_ms >= process.cleared_ms; });

  const uint64_t peak_ms = std::max(process.of(MemoryKind::heap).peak_ms, process.cleared_ms);
  const auto after_peak = std::find_if(points.begin() + 1, points.end(), [&](const TimelinePoint& point) {
    const bool has_seen_peak = std::cmp_greater_equal(point.highest_bytes, process.of(MemoryKind::heap).peak_bytes);
    return point.time_ms > peak_ms || (point.time_ms == peak_ms && has_seen_peak);
  });
  points.insert(after_peak, point_from_rows(profile, peak_ms, &Figures::bytes_at_peak));

  // The live bytes of merged rows are those of every process.
  if (profile.processes.size() == 1) {
    points.push_back(point_from_rows(profile, std::max(process.end_ms, points.back().time_ms), &Figures::live_bytes));
  }
  return points;
}

}  // namespace heapmon
