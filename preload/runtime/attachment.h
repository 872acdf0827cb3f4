// A recording that `heapmon attach` begins in a process that started without heapmon.
//
// The hooks go in before the recording starts and come out after it ends, so no block is seen by malloc's hook and
// missed by free's. The reader thread watches the command's window, and detaches when it closes. The library stays
// loaded, because the program may have kept a hook's address; outside a recording the hooks only pass calls on, as
// they do in a child that was forked during one.
#pragma once

#include <cstdint>
#include "core/format/attachment.h"

namespace heapmon {

struct AttachmentState {
  // The process that is attached, or 0: a forked child finds its parent here. Its holder owns the other members.
  uint32_t pid;
  format::Attachment* shared;
  uint32_t is_watched;
  uint32_t* glibc_thread_count;
};
[[gnu::visibility("hidden")]] extern AttachmentState attachment;

// Returns 0 or a negative errno value.
int map_attachment(int file);
// Takes the hooks out again, and tells the command that it is over.
void give_up_attachment();
// False if that takes too long.
bool wait_until_detached();

// Runs the job while no module can be loaded or unloaded.
int with_loader_locked(int (*job)());

// Whether an attached recording needs a reader.
bool is_window_watched();

// For the reader. Sleeps while the window is open, for at most that long; returns whether it still is.
bool wait_in_window(long milliseconds);

// While the reader is not counted, the program's last thread ends the process as if it were alone.
void count_reader_in_glibc(bool is_counted);

// For heapmon's threads. Of those that claim at once, one gets true and must then detach, which blocks.
bool claim_detach();
// The reader must be gone, or be the caller.
void detach();
void detach_on_own_thread();

}  // namespace heapmon
