// One reading of a running process: its sites, and how fast each has allocated since the reading before.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

enum class ActivityOrder : uint8_t { live, growth, rate, allocations };
inline constexpr std::array<std::string_view, 4> kActivityOrderNames{"live", "growth", "rate", "allocations"};

struct SiteActivity {
  const TableRow* row = nullptr;
  double bytes_per_second = 0;
  double allocations_per_second = 0;
};

struct StackActivity {
  NodeId node = 0;
  Figures figures;
};

// Its parts point into each other, so it stays where it was made.
struct Activity {
  // Without an earlier reading, or after a clear, the rates are those since the figures began.
  Activity(Report reading, const Activity* earlier);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

  [[nodiscard]] const Process& process() const { return report.profile.processes.front(); }
  [[nodiscard]] std::vector<SiteActivity> sorted_sites(ActivityOrder order) const;
  [[nodiscard]] std::vector<StackActivity> sorted_stacks(const TableRow& site, ActivityOrder order) const;

  Report report;
  Table table;
  std::vector<std::string> caveats;
  std::vector<TimelinePoint> timeline;
  std::vector<SiteActivity> sites;
  SiteActivity whole;  // The sum of the rates; it has no row.
};

}  // namespace heapmon
