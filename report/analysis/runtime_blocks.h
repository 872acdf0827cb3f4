// Recognises the blocks that the C and C++ runtimes keep for themselves, which a program has no way to free.
//
// Only the frames between the allocator and the program's first frame count, so a block that strdup() or getline()
// hands to the program is never taken for one.
#pragma once

#include <vector>

#include "report/model/table.h"

namespace heapmon {

Keeper keeper_of(const Profile& profile, NodeId stack);

// By row; `program` for one without live blocks on the heap.
std::vector<Keeper> find_keepers(const Profile& profile);

}  // namespace heapmon
