// The calling thread's Recorder, reached through the library's only thread-local variable.
#pragma once

#include "core/track/recorder.h"

namespace heapmon {

// Null, or zeroed by a fork, until the thread's first call.
[[gnu::visibility("hidden"), gnu::tls_model("initial-exec")]] extern constinit thread_local Recorder* this_recorder;

void prepare_threads();
// For a thread that is about to end without running its destructors.
void end_thread_abruptly();
void forget_this_thread();

// Starts the recording and gives the thread a Recorder if need be. Null if this thread's calls are only passed on.
Recorder* prepare_this_thread();
// For a thread that a hook started.
void adopt_recorder(Recorder& recorder);
// For heapmon's own threads, whose calls are never recorded.
void stand_by();

// The thread's Recorder if it is at rest. Null for a call made by the allocator, by heapmon or by a signal handler
// that interrupted either.
inline Recorder* resting_recorder() {
  Recorder* recorder = this_recorder;
  if (recorder == nullptr || recorder->mode() == Mode::unprepared) [[unlikely]] {
    return prepare_this_thread();
  }
  return recorder->mode() < Mode::in_allocator ? recorder : nullptr;
}

// The thread records for a scope, if it can.
class Recording {
 public:
  Recording() : recorder_(resting_recorder()), is_ready_(recorder_ != nullptr && recorder_->enter()) {}
  ~Recording() {
    if (recorder_ != nullptr) recorder_->leave();
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  explicit operator bool() const { return is_ready_; }
  Recorder& operator*() const { return *recorder_; }
  Recorder* operator->() const { return recorder_; }

  // Runs the real allocator. The recording may have ended by the time it returns: test again.
  template <class Call>
  auto step_aside(Call call) {
    recorder_->set_mode(Mode::in_allocator);
    const auto result = call();
    is_ready_ = recorder_->enter();
    return result;
  }

 private:
  Recorder* recorder_;
  bool is_ready_;
};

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
