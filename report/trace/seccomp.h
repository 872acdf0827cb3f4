// Finds out whether a thread's seccomp filters would kill the process for a call that attaching makes.
#pragma once

#include "report/trace/tracee.h"

namespace heapmon::trace {

// Throws Error if they may, or if they cannot be read and are not just those that this command runs under.
void check_seccomp(const Target& target, const Tracee& stopped);

}  // namespace heapmon::trace
