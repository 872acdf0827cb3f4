// Capabilities belong to each thread, so heapmon's thread keeps those that the program drops. Where a hook sees the
// change it starts that thread afresh. This is for a program that makes the system call itself.
#pragma once

#include "core/os/process_status.h"

namespace heapmon {

// Gives up those of the calling thread's capabilities that `model` lacks.
void drop_privileges_to(const Privileges& model);

}  // namespace heapmon
