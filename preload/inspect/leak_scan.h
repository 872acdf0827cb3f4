// The conservative scan for unreachable blocks. The exiting thread calls it; it stops the others meanwhile.
#pragma once

#include "preload/inspect/registers_x86_64.h"

namespace heapmon::inspect {

// Adds the findings, or returns false without any. Unless `knows_every_block`, untracked blocks may hold pointers,
// so all the rest of the heap is a root, free memory included.
bool scan_for_leaks(const OwnFrames& own, bool knows_every_block);

}  // namespace heapmon::inspect
