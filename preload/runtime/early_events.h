// A script or a build starts thousands of processes that end within milliseconds, and whose profiles would be thrown
// away. Making a profile, the tables and a connection to the watcher costs more than all else that they do. So such a
// process only notes its first calls in a log, each with its stack and its time. If it comes to need a recording, that
// is started then, and the log is played into it.
//
// The log takes no call that would bring the process to HEAPMON_THRESHOLD. A process that ends or is killed while it
// still has the log has therefore lost nothing that would have been kept.
// Only a process with one thread has a log. A signal handler that finds it busy starts the recording.
#pragma once

#include "core/os/clock.h"
#include "preload/runtime/own_work.h"
#include "preload/runtime/session.h"

namespace heapmon {

// Once for each image, after the settings have been read. Returns whether this process may begin with a log.
bool prepare_early_events();
void allow_early_events_in_forked_child();

inline bool has_early_events() {
  return session != nullptr && session->early.used_words != 0 && session->state() == Session::State::unstarted;
}

inline bool is_early_log_busy() { return session != nullptr && load_relaxed(session->early.is_busy); }

// Adds an event for a call that is about to be made. A call that only frees has no caller. Null if the log does not
// take it: the hook then goes on as usual, which starts the recording.
EarlyEvent* add_early_event(const Caller* caller, size_t size);

// Runs the real function, and notes how long it took.
template <class Call>
auto run_early(EarlyEvent& event, Call call) {
  const uint64_t start_ns = precise_ns();
  const auto result = call();
  event.nanoseconds = static_cast<uint32_t>(std::min<uint64_t>(elapsed_ns(start_ns), UINT32_MAX));
  return result;
}

void replay_missed_event(const EarlyEvent& event);
inline void end_early_event(EarlyEvent& event, EarlyEvent::Replay replay) {
  store_release(event.replay, replay);
  keep_order();
  if (load_relaxed(event.was_missed)) replay_missed_event(event);
}

// For the thread that starts the recording: first, as the log's unwinder has borrowed one of the Tracker's tables,
void close_early_log();
// and then once it has its Recorder.
void replay_early_events(Recorder& recorder);

}  // namespace heapmon
