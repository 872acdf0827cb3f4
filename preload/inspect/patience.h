// A wait that gives up, since heapmon must never hang a program. It is no cancellation point and keeps errno.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <ctime>

namespace heapmon::inspect {

inline constexpr uint64_t kMillisecond = 1'000'000;

class Patience {
 public:
  explicit Patience(uint64_t nanoseconds) : deadline_(now() + nanoseconds) {}

  [[nodiscard]] bool has_run_out() const { return now() > deadline_; }

  // Sleeps briefly. Returns false once the time is up.
  [[nodiscard]] bool wait() const {
    const int saved = errno;
    const timespec nap{0, 20'000};
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &nap, nullptr);
    errno = saved;
    return !has_run_out();
  }

 private:
  static uint64_t now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return static_cast<uint64_t>(time.tv_sec) * 1000 * kMillisecond + static_cast<uint64_t>(time.tv_nsec);
  }

  uint64_t deadline_;
};

}  // namespace heapmon::inspect
