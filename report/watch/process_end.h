// Only a parent can wait for a process, and the watcher is nobody's parent. This finds out from outside whether a
// process has ended, and how.
#pragma once

#include <sys/types.h>

#include "report/model/profile.h"

namespace heapmon {

// The number under which /proc lists a process, or 0 if /proc belongs to another pid namespace.
pid_t listed_pid(pid_t pid);

// `pidfd` is negative on a kernel that has none.
bool has_ended(pid_t pid, int pidfd);

struct ProcessEnd {
  Ending ending = Ending::cut_short;
  int status = 0;  // With Ending::killed, the signal.
};

// Before Linux 6.15 the status is gone once the parent has taken it, and the process was then merely cut short.
ProcessEnd end_of(pid_t pid, int pidfd);

}  // namespace heapmon
