#include "report/store/settle.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace heapmon {
namespace {

// Takes up to `excess` from the chosen rows, in proportion to their bytes at the peak. Returns what is left.
template <typename IsChosen>
int64_t take_from(Profile& profile, int64_t excess, const IsChosen& is_chosen) {
  __extension__ using Wide = __int128;
  Wide held = 0;
  for (const Row& row : profile.rows) held += is_chosen(row) ? row.figures.bytes_at_peak : 0;
  for (Row& row : profile.rows) {
    int64_t& at_peak = row.figures.bytes_at_peak;
    if (!is_chosen(row) || at_peak == 0) continue;
    const auto share = static_cast<int64_t>(std::min<Wide>(at_peak, Wide{excess} * at_peak / held));
    held -= at_peak;
    at_peak -= share;
    excess -= share;
  }
  return excess;
}

// A block of `size` bytes is sampled with chance p = 1 - exp(-size / mean) and then stands for size / p bytes, so each
// estimated byte adds size * (1 - p) / p to the variance.
double variance_per_byte(const Figures& figures, uint64_t sample_bytes) {
  if (figures.allocations <= 0 || figures.total_bytes <= 0) return 0;
  const double size = static_cast<double>(figures.total_bytes) / static_cast<double>(figures.allocations);
  return size / std::expm1(size / static_cast<double>(sample_bytes));
}

}  // namespace

void settle_figures(Profile& profile) {
  std::array<int64_t, format::kMemoryKinds> raised{};
  for (Row& row : profile.rows) {
    if (row.figures.bytes_at_peak >= 0) continue;
    int64_t& sum = raised[static_cast<size_t>(format::memory_kind_of(row.kind))];
    sum = wrapping_difference(sum, row.figures.bytes_at_peak);
    row.figures.bytes_at_peak = 0;
  }
  for (size_t memory_kind = 0; memory_kind < raised.size(); ++memory_kind) {
    if (raised[memory_kind] <= 0) continue;
    const auto is_of_kind = [memory_kind](const Row& row) {
      return static_cast<size_t>(format::memory_kind_of(row.kind)) == memory_kind;
    };
    // A row that never freed anything cannot have been too high.
    const int64_t left = take_from(profile, raised[memory_kind], [&](const Row& row) {
      return is_of_kind(row) && row.figures.live_bytes < row.figures.total_bytes;
    });
    if (left > 0) take_from(profile, left, is_of_kind);
  }
  add_up_rows(profile);
  // Rows that were read while the process went on may be ahead of its books.
  for (MemoryTotals& totals : profile.processes[0].totals) {
    totals.peak_bytes = std::max(totals.peak_bytes, totals.figures.live_bytes);
  }
}

void add_up_rows(Profile& profile) {
  Process& process = profile.processes[0];
  for (MemoryTotals& totals : process.totals) totals.figures = {};
  for (Row& row : profile.rows) {
    Figures& figures = row.figures;
    if (process.settings.sample_bytes != 0 && row.kind == Kind::heap) {
      const double per_byte = variance_per_byte(figures, process.settings.sample_bytes);
      const auto variance = [per_byte](int64_t bytes) {
        return static_cast<float>(std::clamp(per_byte * static_cast<double>(bytes), 0.0, 1e30));
      };
      figures.total_variance = variance(figures.total_bytes);
      figures.live_variance = variance(figures.live_bytes);
      figures.peak_variance = variance(figures.bytes_at_peak);
    }
    process.totals[static_cast<size_t>(format::memory_kind_of(row.kind))].figures += figures;
  }
}

}  // namespace heapmon
