// A count can be wrong without any sign in the count itself. This weighs the evidence from outside it: the allocators'
// own statistics, the mappings of an allocator that has no hooks, and resident memory that nothing accounts for.
#pragma once

#include <string>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

// How much the count misses and where that is, as in "about 103 MiB unseen, in jemalloc inside redis-server".
// Empty if nothing speaks against it.
std::string what_is_unseen(const Process& process);

// For the caveats: the same with its cause, and the lines whose calls made an unseen allocator map more.
std::vector<std::string> unseen_lines(const Report& report);

}  // namespace heapmon
