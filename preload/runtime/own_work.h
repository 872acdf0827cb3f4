// heapmon calls libc and the allocator itself, and those calls come back to the hooks. The calling thread's Recorder,
// which is reached through a thread-local variable, has a mode that tells them from the program's calls.
#pragma once

#include "core/track/recorder.h"

namespace heapmon {

// Null, or zeroed by a fork, until the thread's first call.
[[gnu::visibility("hidden"), gnu::tls_model("initial-exec")]] extern constinit thread_local Recorder* this_recorder;

void forget_this_thread();
// For heapmon's own threads, whose calls are never recorded.
void stand_by();
bool is_standing_by();

// For a scope the thread works for heapmon: its allocations are not recorded, errno is kept, and it may wait for
// other threads.
class OwnWork {
 public:
  OwnWork();
  ~OwnWork();
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;

  // A signal handler has interrupted heapmon, which may hold any of its locks.
  [[nodiscard]] bool has_interrupted_heapmon() const { return mode_before_ > Mode::in_allocator; }
  [[nodiscard]] bool was_in_allocator() const { return mode_before_ == Mode::in_allocator; }

 private:
  const void* session_;
  Recorder* recorder_;
  Mode mode_before_;
  int errno_before_;
};

}  // namespace heapmon
