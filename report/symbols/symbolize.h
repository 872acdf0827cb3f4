// Gives a profile its names and types, from the binaries.
#pragma once

#include <string>

#include "report/model/profile.h"

namespace heapmon {

struct SymbolOptions {
  bool debuginfod = false;
  std::string root{};  // See SearchOptions.
  bool with_types = true;
};

// For a profile of one process. Names the addresses that are not yet resolved, and sets every row's type.
// While the process lives, its own view of the file system is searched first.
void symbolize(Profile& profile, const SymbolOptions& options);

}  // namespace heapmon
