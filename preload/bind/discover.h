// Fills the list of allocators from the loaded modules. The loader's list of modules must not change meanwhile.
#pragma once

#include <link.h>

namespace heapmon {

// Both return false if the list had no room for all that they found.
bool discover_in_program();
bool discover_in_library(const link_map* module);

}  // namespace heapmon
