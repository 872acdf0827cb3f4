// Holds a report to budgets, for `heapmon check`.
//
// Nothing passes for lack of data. A run that was recorded in part can exceed a budget but not meet one, unless that
// is allowed, and a sampled figure or the peak of several threads meets a budget only if its margin of error does too.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

enum class Measure : uint8_t { peak, live, total, allocations, leaked };
inline constexpr std::array<std::string_view, 5> kMeasureNames{"peak", "live", "total", "allocations", "leaked"};

struct Budgets {
  std::map<Measure, uint64_t> limits;
  double growth_percent = 0;  // Over the baseline, if there is one.
  std::set<Measure> growth_of{Measure::peak, Measure::live, Measure::total, Measure::allocations};
  bool allow_partial = false;
};

enum class Outcome : uint8_t { met, exceeded, undecided };

struct Culprit {
  const Site* site = nullptr;  // In the checked report.
  int64_t amount = 0;          // Its share of the figure, or of the growth.
  bool is_new = false;
};

struct Verdict {
  Measure measure = Measure::peak;
  Outcome outcome = Outcome::met;
  int64_t value = 0;
  int64_t limit = 0;
  int64_t sampling_margin = 0;  // At 95%.
  int64_t thread_margin = 0;    // A bound.
  bool is_growth = false;
  int64_t baseline = 0;
  std::string doubt{};              // Why it is undecided.
  std::vector<Culprit> culprits{};  // If exceeded: the largest first.
  size_t more_culprits = 0;
};

// `baseline` may be null. Throws Error if events are missing, or a budget on leaks lacks a full scan.
std::vector<Verdict> judge(const Report& report, const Report* baseline, const Budgets& budgets);

}  // namespace heapmon
