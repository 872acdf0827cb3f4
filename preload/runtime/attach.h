// The entry through which `heapmon attach` begins a recording, and the way out for a hook that must end one.
// attachment.h describes such a recording.
#pragma once

namespace heapmon {

// Detaches, or waits for the thread that is doing so.
void detach_now();

}  // namespace heapmon
