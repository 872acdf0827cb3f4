// Opens files without using the program's descriptors. Another thread may close any number, or expect the lowest one,
// at any moment; and the program may have none left. Any thread may call; it blocks until the work is done.
#pragma once

#include "core/os/single_threaded.h"

namespace heapmon {

// Gives the calling thread a table of descriptors of its own, with none open.
void leave_programs_descriptors();
// For a new process, whose table is its own already.
void close_descriptors_from(int first);

void run_with_own_descriptors(void (*work)(void*), void* context);

// Runs `work()` on a short-lived thread that has no descriptor open, or here if none can be started. That thread
// borrows the caller's thread-local storage.
template <class Work>
void with_own_descriptors(Work work) {
  run_with_own_descriptors([](void* context) { (*static_cast<Work*>(context))(); }, &work);
}

// The same, if the process has ever had a second thread.
template <class Work>
void without_racing_for_descriptors(Work work) {
  is_single_threaded() ? work() : with_own_descriptors(work);
}

}  // namespace heapmon
