#include "report/store/large_totals.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "report/store/checks.h"

namespace heapmon {
namespace {

__extension__ using Wide = unsigned __int128;

constexpr auto kCap = static_cast<uint64_t>(kCappedBytes);
constexpr Wide kAddressSpaceBytes = Wide{1} << 57;

// Otherwise the file is corrupt, and is left for the checks to refuse.
bool is_possible(const Figures& figures) {
  return figures.allocations >= 0 &&
         static_cast<uint64_t>(figures.total_bytes) <= kAddressSpaceBytes * static_cast<uint64_t>(figures.allocations);
}

// A row's blocks are of about one size, which tells when its counter has gone round.
Wide true_bytes(const Row& row, int64_t Figures::*field) {
  const auto counted = static_cast<uint64_t>(row.figures.*field);
  if (field != &Figures::total_bytes) return counted;
  const Wide expected = std::min<Wide>(row.first_size, kAddressSpaceBytes) *
                        static_cast<uint32_t>(std::min<int64_t>(row.figures.allocations, UINT32_MAX));
  return expected > UINT64_MAX ? expected : counted;
}

size_t kind_of(const Row& row) { return static_cast<size_t>(format::memory_kind_of(row.kind)); }

void cap_rows(Profile& profile, int64_t Figures::*field) {
  std::array<Wide, format::kMemoryKinds> sums{};
  for (const Row& row : profile.rows) sums[kind_of(row)] += true_bytes(row, field);
  if (std::accumulate(sums.begin(), sums.end(), Wide{0}) < kLargestFigure) return;
  if (!std::ranges::all_of(profile.rows, is_possible, &Row::figures)) return;

  for (size_t kind = 0; kind < sums.size(); ++kind) {
    if (sums[kind] <= kCap) continue;
    const Wide divisor = sums[kind] / kCap + 1;
    Row* largest = nullptr;
    int64_t left = kCappedBytes;
    for (Row& row : profile.rows) {
      if (kind_of(row) != kind) continue;
      // A row that is small beside the cap stays exact.
      const Wide bytes = true_bytes(row, field);
      row.figures.*field =
          static_cast<int64_t>(std::max(bytes / divisor, std::min<Wide>(bytes, kCap / profile.rows.size() >> 8)));
      left -= row.figures.*field;
      if (largest == nullptr || row.figures.*field > largest->figures.*field) largest = &row;
    }
    if (largest != nullptr) largest->figures.*field += left;
  }
}

}  // namespace

void cap_large_totals(Process& process) {
  for (MemoryTotals& totals : process.totals) {
    Figures& figures = totals.figures;
    if (static_cast<uint64_t>(figures.total_bytes) >= kLargestFigure && is_possible(figures)) {
      figures.total_bytes = kCappedBytes;
    }
  }
}

void cap_large_totals(Profile& profile) {
  constexpr std::array kFields{&Figures::total_bytes, &Figures::realloc_old_bytes, &Figures::outgrown_bytes};
  // Nearly every profile needs only this one pass.
  Wide sum = 0;
  for (const Row& row : profile.rows) {
    for (const auto field : kFields) sum += true_bytes(row, field);
  }
  for (const auto field : kFields) {
    if (sum >= kLargestFigure) cap_rows(profile, field);
  }
  for (Scope& scope : profile.scopes) {
    for (format::CallCounts& counts : scope.by_call) counts.bytes = counts.bytes < kLargestFigure ? counts.bytes : kCap;
  }
  for (TimelinePoint& point : profile.timeline) point.total_bytes = std::min(point.total_bytes, kLargestFigure - 1);
}

}  // namespace heapmon
