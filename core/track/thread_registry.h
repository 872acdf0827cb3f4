// Every thread's Recorder. One is never unmapped, and goes to a new thread only once the kernel says that its owner
// is gone: a thread may allocate and free after the last destructor that could tell us of its end.
// Any thread may call.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/os/lock.h"

namespace heapmon {

class Recorder;
class Tracker;

class ThreadRegistry {
 public:
  enum class Whom : uint8_t { idle_with_events, with_events, all };

  // For a thread that is about to start, or that is calling. Null if there is no memory. Takes a lock.
  Recorder* reserve(Tracker& tracker);

  // Each thread brings itself up to date before its next event. Takes no lock.
  void alert_all() const;

  // Submits the threads' open buffers, waiting a limited time for those that are in the middle of an event. False if
  // one was left. The caller holds the Tracker's command lock, and is not recording.
  bool reclaim(Whom whom, long timeout_ms) const;

  // Recorder::next() leads through the rest.
  [[nodiscard]] Recorder* first() const { return std::atomic_ref(first_).load(); }

 private:
  Recorder* find_unused();

  mutable Recorder* first_;
  Lock lock_;
  Recorder* suspect_;
  Recorder* spare_;
  size_t spare_count_, count_;
};

}  // namespace heapmon
