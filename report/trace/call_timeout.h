// When poll, select or a sleep is interrupted by a stop, the kernel remembers how much time was left. For epoll_wait,
// sigtimedwait, calls on a socket with a timeout and a few others it does not, so a restart would begin the timeout
// anew. This file knows those calls, and finds out how long a thread has been waiting in one.
#pragma once

#include <chrono>
#include <optional>

#include "report/trace/target.h"

namespace heapmon::trace {

struct CallTimeout {
  enum class Form : uint8_t {
    milliseconds,  // In an argument.
    timespec,      // An argument points to it.
    elsewhere,     // In the socket, or deeper in the program's memory.
  };

  std::chrono::nanoseconds length;
  Form form;
  size_t argument = 0;
  std::chrono::nanoseconds slack{};  // How late the kernel's own timer may be.
};

// Nothing if a restart of the call loses no time.
std::optional<CallTimeout> forgotten_timeout_of(const Target& target, int thread, const SystemCall& call);

// How long a thread that sleeps has been asleep; never more than the truth. Nothing if the kernel does not tell.
std::optional<std::chrono::nanoseconds> time_asleep(int thread);

}  // namespace heapmon::trace
