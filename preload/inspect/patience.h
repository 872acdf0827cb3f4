// A wait that gives up, since heapmon must never hang a program. It is no cancellation point and keeps errno.
#pragma once

#include <cstdint>

#include "core/base/clock.h"
#include "core/base/system.h"

namespace heapmon::inspect {

inline constexpr uint64_t kMillisecond = 1'000'000;

class Patience {
 public:
  explicit Patience(uint64_t nanoseconds) : deadline_(precise_ns() + nanoseconds) {}

  [[nodiscard]] bool has_run_out() const { return precise_ns() > deadline_; }

  // Sleeps briefly. Returns false once the time is up.
  [[nodiscard]] bool wait() const {
    sleep_microseconds(20);
    return !has_run_out();
  }

 private:
  uint64_t deadline_;
};

}  // namespace heapmon::inspect
