// Without heapmon a process is gone the moment that its exit handlers have run. While the report is written, its other
// threads would go on among destroyed objects, and a timer could still end it; exit_is_final.c.
#pragma once

namespace heapmon {

// Stops every other thread for good, and blocks every signal. The caller must then take no lock that they may hold,
// libc's included.
void freeze_process();

}  // namespace heapmon
