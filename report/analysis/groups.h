// Which group each row of a profile belongs to, and what the groups are called. Used by grouping.cpp.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

inline constexpr uint32_t kNoGroup = std::numeric_limits<uint32_t>::max();

struct Groups {
  std::vector<uint32_t> of_row;  // kNoGroup for the rows of other kinds of memory.
  uint32_t count = 0;
  // Names a row whose `members`, `node`, `kind` and `site` are set.
  std::function<void(uint32_t group, TableRow& row)> describe;
};

// For every grouping but by process.
Groups groups_of(const Report& report, const View& view);

// Whether `left` comes first among rows with the same figure. Not for stacks: see stack_order.h.
bool precedes_by_name(const Profile& profile, const TableRow& left, const TableRow& right);

}  // namespace heapmon
