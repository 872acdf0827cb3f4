// Stops a thread of the target in such a way that the system call it is in goes on as if nothing had happened.
//
// The kernel restarts most calls exactly. There are two exceptions, and each is first avoided and then repaired:
// - A transfer that is partly done would return early. A thread that is blocked in a long one is not stopped. One that
//   turns out to have been in the middle of one is sent through a few instructions that move the rest.
// - Some calls would begin their timeout anew. Where the timeout is an argument, the call is restarted with the time
//   that is left. Otherwise the thread is stopped only just after the call has begun.
#pragma once

#include <optional>
#include <string_view>

#include "report/trace/call_timeout.h"
#include "report/trace/images.h"
#include "report/trace/tracee.h"

namespace heapmon::trace {

// Use it inside as_tracer(). The thread goes on when the object ends, if it was not released before.
class Interruption {
 public:
  // Only looks at the thread.
  Interruption(const Target& target, const Images& images, int thread, bool allow_short_transfer = false);

  // Where the thread is, if stopping it now would change the outcome of its call. Otherwise empty.
  [[nodiscard]] std::string_view obstacle() const { return obstacle_; }

  Stop stop(Duration limit);

  // The program's own, without the repairs. Nothing unless the thread is stopped.
  [[nodiscard]] const std::optional<Registers>& registers() const { return registers_; }

  // The thread will go on in heapmon's instructions, so it cannot be borrowed.
  [[nodiscard]] bool is_finishing_transfer() const { return is_finishing_transfer_; }

  Tracee& tracee() { return tracee_; }

 private:
  void look_at_timeout(const BlockedThread& blocked);
  void pass_time_left() const;
  void finish_transfer(Registers& own);

  const Target& target_;
  const Images& images_;
  const bool allow_short_transfer_;
  const uint64_t sleeps_;  // How often the thread had gone to sleep when it was looked at.
  std::string_view obstacle_;
  std::optional<CallTimeout> timeout_;  // To be shortened.
  SystemCall timed_call_;
  Clock::time_point deadline_;
  std::optional<Registers> registers_;
  bool is_finishing_transfer_ = false;
  Tracee tracee_;  // Last, because releasing it uses the others.
};

// Where in the target there is room for injected_code(). It is the same place every time.
std::optional<uint64_t> place_for_code(const Target& target, const Images& images);

}  // namespace heapmon::trace
