// Says what a process did to stay within HEAPMON_MEMORY: how much of the report lies in folded stacks, whether any of
// that has lost its site, and whether the budget had to be raised.
#pragma once

#include <string>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

// Adds nothing if no stack was folded.
void describe_folding(const Report& report, const Table& table, std::vector<std::string>& lines);

}  // namespace heapmon
