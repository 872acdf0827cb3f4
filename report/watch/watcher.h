// A process that is killed cannot write its reports, and one that has changed its user or its root folder may be unable
// to. The watcher is one small process beside a tree of profiled processes that does it for them.
//
// The first process starts it, and each process tells it of its profile. It sleeps until one of them ends, asks for
// something, or is due for a look. It holds none of the program's pipes or sockets, takes no signal but SIGKILL, and
// leaves shortly after the last process that it knows of.
#pragma once

#include <cstdint>

#include "report/support/descriptor.h"

namespace heapmon {

// `listener` is the session's socket, on which processes may be waiting already.
void watch_tree(Descriptor listener, uint64_t session);

}  // namespace heapmon
