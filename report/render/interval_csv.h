// The rows that an interval adds to PREFIX.intervals.csv and PREFIX.scopes.csv.
#pragma once

#include <string>

#include "report/analysis/interval.h"

namespace heapmon {

std::string interval_sites_csv(const Report& report, const Interval& interval, bool with_header);
std::string interval_scopes_csv(const Interval& interval, bool with_header);

}  // namespace heapmon
