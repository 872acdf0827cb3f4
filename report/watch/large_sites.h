// When a container is killed, its watcher dies with it and its binaries go away. So while a process runs, the watcher
// looks up the names on its largest stacks and keeps them in its profile.
#pragma once

#include <string>

#include "report/symbols/symbol_options.h"

namespace heapmon {

// `profile` is open for writing. Binaries are read only if there is a large stack that has no names yet.
void keep_names_of_large_sites(int profile, const std::string& path, SymbolOptions options);

}  // namespace heapmon
