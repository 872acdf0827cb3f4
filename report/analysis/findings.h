// The sites worth naming whatever a table lists: a small leak matters though it is under the threshold.
#pragma once

#include <string>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

struct SiteFinding {
  const Site* site = nullptr;
  Figures figures;
  double growth_bytes_per_second = 0;
};

struct Findings {
  std::vector<SiteFinding> leaks;     // The most bytes leaked directly first.
  std::vector<SiteFinding> growing;   // The fastest first.
  std::vector<SiteFinding> mappings;  // Anonymous ones, the largest at their peak first.
  Figures leaked;                     // The sums over all leaks,
  Figures mapped;                     // all anonymous mappings,
  Figures kept_by_runtimes;           // and the rows that the runtimes keep.
};

Findings find_findings(const Report& report, MemoryKind memory_kind);

std::string short_place_of(const Report& report, const Site& site);  // cart.cpp:12 add_item

}  // namespace heapmon
