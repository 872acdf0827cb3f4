// Makes a running thread of this process wait for a moment and show its registers, without ptrace.
//
// It borrows the signal with which glibc passes setuid on to every thread. A program can neither block that signal
// nor handle it, debuggers let it through, and glibc's own handler ignores one of ours that comes late. That handler
// is back when this object ends. One thread at a time may use it; it blocks, and takes no lock.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/format/thread_sample.h"
#include "core/os/deadline.h"

namespace heapmon::inspect {

class ThreadPause {
 public:
  static constexpr int kSignal = 33;

  // Returns once the thread waits, or has ended, or the time is up.
  ThreadPause(int thread, const Deadline& deadline);
  ThreadPause(const ThreadPause&) = delete;
  ThreadPause& operator=(const ThreadPause&) = delete;
  ~ThreadPause();

  [[nodiscard]] const std::optional<format::SampledRegisters>& registers() const { return registers_; }

 private:
  bool has_handler_ = false;
  std::optional<format::SampledRegisters> registers_;
};

}  // namespace heapmon::inspect
