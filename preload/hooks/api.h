// What the functions of heapmon.h share.
#pragma once

#include <cerrno>

#define HEAPMON_BUILDING_LIBRARY
#include "preload/bind/real.h"
#include "preload/include/heapmon.h"
#include "preload/runtime/session.h"
#include "preload/runtime/this_thread.h"

namespace heapmon {

// Returns `use(tracker)`, called while no other command runs and the recording cannot end, or a negative errno value.
template <class Use>
int with_tracker(Use use) {
  // A forked child may ask before it has allocated.
  if (real.is_preloaded) resting_recorder();
  const OwnWork own_work;
  if (own_work.has_interrupted_heapmon()) return -EDEADLK;
  if (!is_recording_started()) return -ESHUTDOWN;
  const Locked commanding(session->tracker.command_lock());
  return session->tracker.phase() == Tracker::Phase::running ? use(session->tracker) : -ESHUTDOWN;
}

// The same, once every call that has returned is in the figures, which stand still meanwhile.
template <class Use>
int with_figures(Use use) {
  return with_tracker([&](Tracker& tracker) {
    int result = -ETIMEDOUT;
    if (tracker.collect()) tracker.tables.buffers.with_books([&](Aggregator&) { result = use(tracker); });
    return result;
  });
}

}  // namespace heapmon
