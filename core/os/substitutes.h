// Under an unknown seccomp filter heapmon makes only the system calls that every program's loader makes. That is enough
// to record into a file, because the few other calls that a recording depends on can be put together from those.
// Any thread may call.
#pragma once

#include "core/os/system_calls.h"

namespace heapmon {

// Returns what the call would have, or -EPERM if it has no substitute.
long substitute_call(long number, const CallArguments& arguments);

}  // namespace heapmon
