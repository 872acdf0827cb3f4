// Makes a running thread of this process wait for a moment and show its registers, without ptrace.
//
// It borrows the signal with which glibc passes setuid on to every thread. A program can neither block that signal
// nor handle it, debuggers let it through, and glibc's own handler ignores one of ours that comes late. That handler
// is back when this object ends.
//
// A signal that is simply sent would end a sleep or cut a write short. So it comes from a timer on the thread's
// processor time: since Linux 5.10 the kernel raises such a signal only as the thread returns to user code. A thread
// that does not run is therefore never paused. One thread at a time may use this class; it takes no lock.
#pragma once

#include <cstdint>
#include <optional>

#include "core/format/thread_sample.h"

namespace heapmon::inspect {

class ThreadPause {
 public:
  // Asks the thread, which answers after it has run for a tick of the kernel's clock. It goes on when this ends.
  explicit ThreadPause(int thread);
  ThreadPause(const ThreadPause&) = delete;
  ThreadPause& operator=(const ThreadPause&) = delete;
  ~ThreadPause();

  // Waits up to a millisecond for the thread to answer.
  [[nodiscard]] std::optional<format::SampledRegisters> registers() const;

 private:
  uint32_t thread_;
  bool has_handler_ = false;
  int timer_ = -1;
};

}  // namespace heapmon::inspect
