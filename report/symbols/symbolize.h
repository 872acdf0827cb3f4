// Gives a profile its names and types, from the binaries.
#pragma once

#include "report/model/profile.h"
#include "report/symbols/symbol_options.h"

namespace heapmon {

// For a profile of one process. Names the addresses that are not yet resolved, and sets every row's type.
// While the process lives, its own view of the file system is searched first.
// Where a binary is gone, the names that its watcher kept in the profile are used.
void symbolize(Profile& profile, const SymbolOptions& options);

// For a profile that was finished. Looks again for the binaries and the debug information that were missing then.
void add_missing_symbols(Profile& profile, const SymbolOptions& options);

}  // namespace heapmon
