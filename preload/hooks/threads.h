#pragma once

#include <pthread.h>

namespace heapmon {

// After a thread has been given a name, by any means.
void note_thread_name(pthread_t thread, const char* name);

}  // namespace heapmon
