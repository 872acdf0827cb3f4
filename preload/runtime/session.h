// The state of the process's recording: its one Tracker, and what the life cycle needs around it.
//
// The Session lives in memory that a forked child finds zeroed, however it was forked, so the child starts a recording
// of its own at its first allocation and can never write to its parent's.
#pragma once

#include <pthread.h>

#include <cstdint>

#include "core/track/tracker.h"
#include "preload/runtime/early_log.h"

namespace heapmon {

struct Session {
  enum class State : uint32_t { unstarted, starting, recording, off };

  Tracker tracker;
  uint32_t state_word;
  uint32_t pid;
  bool is_first;
  // The attach command writes the reports, and the program's standard error and environment are left alone.
  bool is_attached;
  // The next child would be the first process of a new pid namespace, which ends with it.
  bool has_new_pid_namespace;
  // A forked child has intervals to report, once it records anything.
  bool awaits_reader;
  int file_error;  // Why the profile is only in memory.
  // See profile_recovery.h.
  bool has_lost_file, has_lost_figures;

  // Held while the command works on the profile, and from the start of an ending.
  Lock report_lock;
  uint32_t ending_tid;

  struct Reader {
    Lock lock;
    pthread_t handle;
    AddressRange stack;
    uint32_t tid, is_asked_to_leave;
    bool is_running, is_retired;
    // Those whose end we will hear of. The reader must not outlive them.
    uint32_t program_threads;
  } reader;
  uint64_t resident_bytes;

  // See watcher.h.
  struct Watch {
    uint32_t user;
    bool is_on;          // A watcher knows of this profile.
    bool has_intervals;  // They are no longer this process's to ask for.
  } watch;
  bool has_failed_interval;  // The last one, so its cause has been told.

  EarlyLog early;

  [[nodiscard]] State state() const { return static_cast<State>(load_acquire(state_word)); }
  void set_state(State state);
};

// Null until the library has been prepared, and if there was no memory.
[[gnu::visibility("hidden")]] extern Session* session;

inline ProfileFile& own_profile() { return session->tracker.tables.profile; }

inline bool is_recording_started() { return session != nullptr && session->state() == Session::State::recording; }

// Whether the session is recording for the calling process: a vfork child shares its parent's.
bool is_own_recording();

}  // namespace heapmon
