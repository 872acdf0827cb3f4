// What happened between two readings of one process's profile.
//
// A process that folds its stacks uses the ids of rows, nodes and modules again, so two readings are compared by their
// sites. The ids of scopes only ever grow.
#pragma once

#include <cstdint>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

struct Interval {
  uint64_t start_ms = 0, end_ms = 0;
  uint64_t end_unix_ms = 0;
  // Counts are those during the interval, and live figures those at its end. Never without a row.
  Table sites;
  // By time, cut by the top; those that were not entered are left out.
  struct ScopeRow {
    std::string_view name;
    Scope counters;
  };
  std::vector<ScopeRow> scopes;
};

// Whether `earlier` is a reading of the same process image.
bool is_earlier_reading(const Profile& earlier, const Profile& later);

// Without `earlier`, the interval starts with the process.
Interval interval_between(const Profile* earlier, const Report& later, const View& view);

}  // namespace heapmon
