// The conservative scan for unreachable blocks. The exiting thread calls it; it stops the others meanwhile.
#pragma once

#include "core/unwind/full_step.h"
#include "preload/inspect/inspected_process.h"

namespace heapmon::inspect {

// Adds the findings, or returns false without any. Untracked blocks may hold pointers, so if there are any,
// all the rest of the heap is a root, free memory included.
// `while_stopped` is called once the other threads are stopped, or could not be.
bool scan_for_leaks(const InspectedProcess& inspected, const FullFrame& own, void (*while_stopped)());

}  // namespace heapmon::inspect
