// When the watcher next looks at a running process, and what is to be done for it then.
//
// A look reads only the profile's header. Looks come twice a second at first, and less often as the process gets older.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

#include "report/watch/members.h"

namespace heapmon {

using Instant = std::chrono::steady_clock::time_point;

class Schedule {
 public:
  struct Findings {
    bool has_left_profile = false;  // By an exec that it could not report.
    bool needs_interval = false;
    bool needs_names = false;
  };

  Schedule(const Member& member, Instant now);

  [[nodiscard]] Instant due() const { return std::min(next_look_, next_interval_); }
  Findings look(const Member& member, Instant now);

  // For a process that cannot ask for them. Returns when the first is due.
  Instant start_intervals(const Member& member, Instant now);
  [[nodiscard]] bool has_failed_interval() const { return has_failed_interval_; }

  // When a job that a look asked for has ended.
  void note_interval(bool has_succeeded);
  void note_names(Instant now, bool has_succeeded, std::chrono::microseconds cost);

 private:
  bool has_left_profile(const Member& member);
  bool needs_names(const Member& member, Instant now);

  Instant joined_, next_look_, next_interval_ = Instant::max(), next_names_;
  bool was_locked_ = false;
  int looks_without_lock_ = 0;
  bool is_in_interval_ = false, has_failed_interval_ = false, is_naming_ = false;
  // As they were when the names were last read.
  std::array<uint64_t, 3> named_counts_{};
  int64_t named_peak_ = 0;
};

}  // namespace heapmon
