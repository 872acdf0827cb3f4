// A wait that gives up, since heapmon must never hang a program. It is no cancellation point and keeps errno.
#pragma once

#include <cstdint>

#include "core/os/clock.h"
#include "core/os/system.h"

namespace heapmon {

inline constexpr uint64_t kMillisecond = 1'000'000;

class Deadline {
 public:
  explicit Deadline(uint64_t nanoseconds) : deadline_(precise_ns() + nanoseconds) {}

  [[nodiscard]] bool has_run_out() const { return precise_ns() > deadline_; }

  // Sleeps briefly. Returns false once the time is up.
  [[nodiscard]] bool wait() const {
    sleep_microseconds(20);
    return !has_run_out();
  }

 private:
  uint64_t deadline_;
};

}  // namespace heapmon
