// A call that reaches the allocator past every hook leaves no trace in the count. So at the end heapmon holds its count
// against the allocators' own statistics, and a report calls the figures exact only if the two agree.
#pragma once

#include "core/format/layout.h"
#include "preload/inspect/inspected_process.h"

namespace heapmon::inspect {

// Notes any difference in `resident`, which has just been measured.
void check_count(const InspectedProcess& inspected, format::Resident& resident);

}  // namespace heapmon::inspect
