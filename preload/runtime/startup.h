// Brings the library from nothing to a running recording. The first hook may be called before any constructor, and on
// several threads at once, so each step runs on demand and only once.
#pragma once

namespace heapmon {

// Once for each image, before anything else; may be called before libc is initialised. Does nothing the second time.
void prepare_library(char** arguments = nullptr, char** environment = nullptr);
// For a library loaded by dlopen, while the list of modules cannot change. False if there is no memory.
bool prepare_for_attach(const char* const* arguments);

// Starts this process's recording if it has none yet. Returns whether it is recording. Other threads wait meanwhile.
bool ensure_recording();

}  // namespace heapmon
