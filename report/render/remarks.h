// What an exported file says about its own figures, wherever its format has room for a comment.
#pragma once

#include <string>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

// Lines without control characters: whose figures they are, whether they are estimates, and what they lack.
std::vector<std::string> remarks(const Report& report, const Table& table);

}  // namespace heapmon
