// Two small processes that wait beside the program of `heapmon run`.
//
// Make them while this process has one thread and every signal blocked. Each ends with its object. If one cannot be
// started the run goes on without it.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>

namespace heapmon {

// Tells a signal sent to this process alone, which must be passed on, from one sent to its process group (Ctrl-C,
// `kill %1`), which the program has had already. Many programs take a second SIGINT or SIGTERM as "stop at once".
// Nothing in a signal says how it was sent, so the witness stays in the group and keeps what it gets pending.
class SignalWitness {
 public:
  SignalWitness();
  ~SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;

  // Call once for each signal received.
  [[nodiscard]] bool group_received(int signal) const;

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
};

// Calls `last_will` if this process is killed. It has a session of its own, so that it outlives the process group.
class Guardian {
 public:
  explicit Guardian(const std::function<void()>& last_will);
  ~Guardian();
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;

 private:
  pid_t pid_;
};

constexpr bool is_job_control_stop(int signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }

}  // namespace heapmon
