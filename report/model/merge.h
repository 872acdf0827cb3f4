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
  Profile take();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace heapmon
