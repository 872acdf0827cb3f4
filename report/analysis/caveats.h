// What a report lacks, in words.
#pragma once

#include <string>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

// One sentence for each gap, lost events, a run cut short, and the modules without symbols that hold listed sites.
std::vector<std::string> caveats(const Report& report, const Table& table);

}  // namespace heapmon
