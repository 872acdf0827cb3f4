// Whether a process's figures are the whole truth, for the outputs that must say yes or no.
//
// Each reason completes a sentence that begins with the process's label, and is empty if there is none. A process that
// is still running is complete so far, and stacks in an overflow row leave the totals exact.
#pragma once

#include <string>

#include "report/model/profile.h"

namespace heapmon {

std::string why_events_are_missing(const Process& process);  // Allocations went unseen or were lost.
std::string why_run_is_partial(const Process& process);      // It was not recorded from its start to its end.

bool is_incomplete(const Profile& profile);  // For either reason, in any process.

}  // namespace heapmon
