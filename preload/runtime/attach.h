// A recording that `heapmon attach` begins in a process that started without heapmon.
//
// The hooks go in before the recording starts and come out after it ends, so no block is seen by malloc's hook and
// missed by free's. The reader thread watches the command's window, and detaches when it closes. The library stays
// loaded, because the program may have kept a hook's address; outside a recording the hooks only pass calls on, as
// they do in a child that was forked during one.
#pragma once

namespace heapmon {

// Whether an attached recording needs a reader.
bool is_window_watched();

// For the reader. Sleeps while the window is open, for at most that long; returns whether it still is.
bool wait_in_window(long milliseconds);

// While the reader is not counted, the program's last thread ends the process as if it were alone.
void count_reader_in_glibc(bool is_counted);

// For heapmon's threads. Of those that claim at once, one gets true and must then detach, which blocks.
bool claim_detach();
void detach_on_own_thread();

// Detaches, or waits for the thread that is doing so.
void detach_now();

}  // namespace heapmon
