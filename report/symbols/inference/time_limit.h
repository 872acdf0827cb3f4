// A profiled process waits at its exit while its code is read, so the reading has a limit. It is one of processor time,
// so that a busy machine gives the same report as a quiet one.
#pragma once

#include <chrono>
#include <ctime>

namespace heapmon::symbols {

class TimeLimit {
 public:
  explicit TimeLimit(std::chrono::milliseconds length) : end_(now() + length) {}

  // Only for the thread that made the object.
  bool is_reached() { return is_reached_ = is_reached_ || now() >= end_; }

 private:
  static std::chrono::nanoseconds now() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  std::chrono::nanoseconds end_;
  bool is_reached_ = false;
};

}  // namespace heapmon::symbols
