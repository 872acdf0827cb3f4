// A blocking write does not return until it has moved all of its bytes, and a program without signal handlers may rely
// on that. But any stop makes the kernel return the count so far. The same holds for the other calls that move a given
// amount, such as writev, sendfile and recv with MSG_WAITALL. This file knows those calls, and what is left of one.
#pragma once

#include <optional>
#include <vector>

#include "report/trace/target.h"

namespace heapmon::trace {

// Of a call that a thread is blocked in: whether it may have done a part of its work.
bool may_be_partly_done(const Target& target, int thread, const SystemCall& call);

struct RestOfTransfer {
  SystemCall call;
  std::vector<uint64_t> words;  // The call expects these at `address`.
  uint64_t address;
};

// The call that finishes one that has returned `done`, or nothing if that is a result that the program must expect.
// The memory below `free_below` is unused.
std::optional<RestOfTransfer> rest_of_transfer(const Target& target, int thread, const SystemCall& call, uint64_t done,
                                               uint64_t free_below);

}  // namespace heapmon::trace
