// Gives each thread a Recorder at its first call, and takes its events when it ends.
#pragma once

#include "preload/runtime/own_work.h"

namespace heapmon {

void prepare_threads();  // Does nothing once it has succeeded, which takes libpthread on an old glibc.
// For a thread that is about to end without running its destructors.
void end_thread_abruptly();

// Starts the recording and gives the thread a Recorder if need be. Null if this thread's calls are only passed on.
Recorder* prepare_this_thread();
// For a thread that a hook started.
void adopt_recorder(Recorder& recorder);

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

}  // namespace heapmon
