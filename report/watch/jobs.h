// Each piece of the watcher's work runs in a child of its own. All the memory that reading a profile and its debug
// information takes is therefore given back afterwards, and a crash or the OOM killer costs only that one job.
#pragma once

#include <memory>

#include "report/watch/members.h"
#include "report/watch/process_end.h"

namespace heapmon {

struct Job {
  enum class Kind : uint8_t { names, interval, now, finish, after_end };

  Kind kind;
  std::shared_ptr<Member> member;
  std::shared_ptr<Descriptor> errors{};  // Standard error, or a way to it; null for silence.
  Descriptor client{};                   // The connection that waits for the result.
  ProcessEnd end{};                      // For `after_end`.
};

// Returns the child's pid, or -1. Its exit status is 0, or 2 once it has said what went wrong.
pid_t start_job(const Job& job);

// For a job that was killed while it wrote the last reports.
void tell_of_lost_report(const Job& job);

}  // namespace heapmon
