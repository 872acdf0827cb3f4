#include "report/analysis/growth.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace heapmon {
namespace {

constexpr size_t kFewestRises = 3;
constexpr double kLargestDip = 0.25;      // Of the gain.
constexpr double kNoiseMultiple = 3;      // Standard deviations.
constexpr double kLeastRetention = 0.1;   // Of gain times duration; a plain leak has 0.5.
constexpr uint64_t kShortestRunMs = 500;  // Any program grows while it starts.
constexpr uint64_t kShortestNotableMs = 1000;
constexpr double kSmallestNotableGain = 32 * 1024;

struct Point {
  double ms = 0, bytes = 0;
};
using Series = std::span<const Point>;

struct Evidence {
  std::vector<Point> series;
  double byte_ms = 0;       // The sum over the live blocks of size times age.
  double variance = 0;      // Of the live bytes, from blocks that replace others and from sampling.
  bool is_resized = false;  // Its frees are those of buffers that grow, which are always young.
};

Evidence gather(const Profile& profile, std::span<const RowId> members) {
  Evidence evidence;
  const size_t points = std::min<size_t>(profile.history_points, format::kHistoryPoints);
  evidence.series.resize(points + 1);
  double frees = 0;
  double resizes = 0;
  double sampling_variance = 0;
  for (const RowId member : members) {
    const Row& row = profile.rows[member];
    const Figures& figures = row.figures;
    for (size_t i = 0; i < points; ++i) evidence.series[i].bytes += row.history[i];
    const auto live_bytes = static_cast<double>(figures.live_bytes);
    evidence.series[points].bytes += live_bytes;
    frees += static_cast<double>(figures.frees());
    resizes += static_cast<double>(figures.reallocations) + static_cast<double>(figures.outgrown);
    if (figures.live_allocations <= 0) continue;
    const double size = live_bytes / static_cast<double>(figures.live_allocations);
    evidence.byte_ms += size * static_cast<double>(figures.live_age_ms);
    evidence.variance += size * size * static_cast<double>(std::min(figures.live_allocations, figures.frees()));
    sampling_variance += figures.live_variance;
  }
  evidence.is_resized = frees > 0 && resizes >= 0.9 * frees;
  if (evidence.is_resized) evidence.variance = 0;
  if (frees > 0) evidence.variance += sampling_variance;

  const auto step = static_cast<double>(profile.history_step_ms);
  for (size_t i = 0; i < points; ++i) evidence.series[i].ms = static_cast<double>(i + 1) * step;
  evidence.series[points].ms = static_cast<double>(profile.history_end_ms);
  // Two points close together would give a wild slope.
  if (points > 0 && evidence.series[points].ms - evidence.series[points - 1].ms < step / 4) {
    evidence.series.erase(evidence.series.end() - 2);
  }
  return evidence;
}

// Leaves out the time before a late start.
Series from_first_rise(Series series) {
  while (series.size() > 1 && series[1].bytes <= series[0].bytes) series = series.subspan(1);
  return series;
}

// Whether new highs keep coming, with a pause at the end no longer than the earlier ones.
bool keeps_rising(Series series, double step_ms, double largest_dip) {
  Point high = series.front();
  size_t rises = 0;
  double longest_pause = step_ms;
  for (const Point& point : series.subspan(1)) {
    if (high.bytes - point.bytes > largest_dip) return false;
    // The history is in floats, so a flat row may differ from its own end by rounding.
    if (point.bytes <= high.bytes * (1 + 2e-7)) continue;
    ++rises;
    longest_pause = std::max(longest_pause, point.ms - high.ms);
    high = point;
  }
  return rises >= kFewestRises && series.back().ms - high.ms < longest_pause;
}

double slope(const Point& from, const Point& to) { return (to.bytes - from.bytes) / (to.ms - from.ms); }

// The median over all pairs, so that one jump does not count.
double median_slope(Series series) {
  std::vector<double> slopes;
  for (size_t from = 0; from < series.size(); ++from) {
    for (size_t to = from + 1; to < series.size(); ++to) slopes.push_back(slope(series[from], series[to]));
  }
  std::ranges::sort(slopes);
  return (slopes[slopes.size() / 2] + slopes[(slopes.size() - 1) / 2]) / 2;
}

}  // namespace

double growth_bytes_per_second(const Profile& profile, std::span<const RowId> members) {
  const auto is_live = [&](RowId row) { return profile.rows[row].figures.live_bytes > 0; };
  if (profile.history_step_ms == 0 || profile.history_end_ms < kShortestRunMs || std::ranges::none_of(members, is_live))
    return 0;
  const Evidence evidence = gather(profile, members);
  const Series series = from_first_rise(evidence.series);
  if (series.size() <= kFewestRises) return 0;

  const auto step_ms = static_cast<double>(profile.history_step_ms);
  const double span_ms = series.back().ms - series.front().ms;
  // A cache that has nearly filled rose fast and now creeps: the later rate is the one that will last.
  const double recent = slope(series[(series.size() - 1) / 2], series.back());
  // The growth may have begun well after the first point.
  const double overall = median_slope(series.subspan(1));
  const double rate = recent < overall / 2 ? recent : overall;
  const double gain = rate * span_ms;
  if (!std::isfinite(gain) || gain <= kNoiseMultiple * std::sqrt(std::max(evidence.variance, 0.0))) return 0;
  if (!keeps_rising(series, step_ms, evidence.is_resized ? 0 : kLargestDip * gain)) return 0;
  const double earlier_high = std::ranges::max(evidence.series, {}, &Point::bytes).bytes;
  if (earlier_high - series.back().bytes > kLargestDip * gain) return 0;
  if (!evidence.is_resized && evidence.byte_ms < kLeastRetention * gain * span_ms) return 0;
  return std::round(rate * 1000);
}

bool is_notable_growth(const Profile& profile, double bytes_per_second) {
  return profile.history_end_ms >= kShortestNotableMs &&
         bytes_per_second * static_cast<double>(profile.history_end_ms) / 1000 >= kSmallestNotableGain;
}

}  // namespace heapmon
