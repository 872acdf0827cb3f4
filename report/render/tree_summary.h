// The summary that `heapmon run` prints for several processes: a row for each program, then the largest process's
// sites. Peaks of different processes are never added.
#pragma once

#include <string>
#include <string_view>

#include "report/model/table.h"
#include "report/support/output.h"

namespace heapmon {

// `first` is the process that the user started, `all` is every profile merged, and `largest` is the one with the
// highest peak. `csv_path` is that one's table of sites, or empty.
std::string tree_summary(const Process& first, const Report& all, const Report& largest, std::string_view csv_path,
                         const Output& terminal);

}  // namespace heapmon
