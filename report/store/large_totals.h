// A program that reserves and releases terabytes of address space in a loop can push its total bytes past what a figure
// holds, and past what the process's own counters hold. That must not make the rest of its profile unreadable, so such
// totals are capped.
#pragma once

#include "report/model/profile.h"

namespace heapmon {

// For a process's header, before it is checked.
void cap_large_totals(Process& process);

// For rows and scopes, before they are added up. The rows of a kind that is capped keep their proportions, and sum to
// exactly kCappedBytes.
void cap_large_totals(Profile& profile);

}  // namespace heapmon
