// Adds profiles together, in memory that follows their distinct stacks.
//
// Modules are matched by build id, or without one by path, size and time; then addresses, stacks and rows follow.
// Peaks do not add up: `bytes_at_peak` and the timeline are those of the process with the largest peak.
#pragma once

#include <memory>

#include "report/model/profile.h"

namespace heapmon {

class Merger {
 public:
  Merger();
  ~Merger();
  Merger(const Merger&) = delete;
  Merger& operator=(const Merger&) = delete;

  void add(const Profile& profile);  // With its symbols, if it is to have any.
  // The same, without the stacks, modules and names that no row needs.
  void add_used(const Profile& profile);
  Profile take();

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Makes a merged profile's processes one, so that a file can hold it. That one has the sums of their figures, the peak
// of the largest, and the gaps and the least complete ending of any.
Profile as_one_process(Profile merged);

}  // namespace heapmon
