// Finds the rows whose live blocks all begin with the address of one C++ vtable, from which the command names a type.
#pragma once

#include "core/os/process_memory.h"
#include "core/track/tracker.h"

namespace heapmon::inspect {

// Adds the findings. Of a large heap it reads a sample, which takes a small share of the time that the process has run.
void count_vtables(Tracker& tracker, const ProcessMemory& memory);

}  // namespace heapmon::inspect
