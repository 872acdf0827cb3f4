// Finds the frames of a sleeping thread in a copy of its stack, without any of its registers. Once a process has
// changed its user, the kernel no longer tells it where its threads are blocked, and a signal would end their sleep.
//
// The search looks for a return address that follows a call to one of libc's waits, and unwinds from there. A stack
// also holds the remains of calls that have returned. But a function keeps the return address of each of its calls in
// the same place, so an old chain of frames has a link where the caller now calls something else. A chain counts only
// if it reaches the outermost frame, and each call in it can lead to the next function. If calls through pointers leave
// more than one chain possible, there is no answer.
#pragma once

#include "report/trace/call_graph.h"

namespace heapmon::trace {

class StackSearch {
 public:
  StackSearch(const ProcessView& process, Images& images);

  // Searches from `lowest` to the end of the readable memory. The result has no frames if there is no answer.
  RawStack find(uint64_t lowest, size_t max_frames);

 private:
  struct Chain;

  std::optional<Chain> chain_from(uint64_t slot, uint64_t return_address);
  [[nodiscard]] static bool is_likelier(const Chain& one, const Chain& other);

  const ProcessView& process_;
  Images& images_;
  CallGraph calls_;
  std::set<uint64_t> waits_;
};

}  // namespace heapmon::trace
