// Waits for something that has no descriptor to poll, with naps that grow from microseconds to a millisecond.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>

#include "report/support/text.h"

namespace heapmon::trace {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::milliseconds;

// At most a century, so that a deadline does not overflow the clock.
inline Duration duration_of(uint64_t milliseconds) {
  return Duration(std::min<uint64_t>(milliseconds, Duration(std::chrono::years(100)).count()));
}

inline std::string human_duration(std::chrono::duration<double> time) { return human_seconds(time.count()); }

// Returns whether `is_done()` came true in time. It is asked once more after the time is up, so a command that was
// itself held up does not blame the other side.
template <typename Condition>
bool wait_for(Duration limit, const Condition& is_done) {
  const auto deadline = Clock::now() + limit;
  for (std::chrono::microseconds nap{10};; nap = std::min(nap * 5 / 4, std::chrono::microseconds{1000})) {
    const bool is_late = Clock::now() >= deadline;
    if (is_done()) return true;
    if (is_late) return false;
    std::this_thread::sleep_for(nap);
  }
}

}  // namespace heapmon::trace
