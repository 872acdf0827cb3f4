// The reader thread: it drains the flush queue, reclaims idle threads' buffers and asks for the interval reports.
//
// A second thread makes glibc's malloc and libstdc++ slower, and a thread that is alone drains its own buffers, so the
// reader starts only when the program starts a thread or an interval is set. It blocks every signal, has descriptors
// of its own, and leaves before the program's last thread does. Any thread may call these; they may block.
#pragma once

#include <cstdint>

#include "core/track/owner.h"

namespace heapmon {

void start_reader();
// Returns once the kernel no longer counts the thread, and says whether there was one.
bool stop_reader();
// The same, and no other starts for this recording.
void retire_reader();

// The reader runs only while some counted thread does.
void count_thread(Owner& owner);
void note_thread_gone();

}  // namespace heapmon
