#include "preload/runtime/own_work.h"

#include <cerrno>
#include "preload/runtime/session.h"

namespace heapmon {
namespace {

// Shared by all threads whose calls are passed on. Only its mode is ever read.
Recorder bystander;

}  // namespace

constinit thread_local Recorder* this_recorder = nullptr;

void forget_this_thread() { this_recorder = nullptr; }

void stand_by() {
  if (bystander.mode() != Mode::own_work) bystander.set_mode(Mode::own_work);
  this_recorder = &bystander;
}

bool is_standing_by() { return this_recorder == &bystander; }

OwnWork::OwnWork() : session_(session), recorder_(this_recorder), errno_before_(errno) {
  mode_before_ = recorder_ != nullptr ? recorder_->mode() : Mode::unprepared;
  if (mode_before_ == Mode::unprepared) {
    stand_by();
  } else if (!has_interrupted_heapmon()) {
    recorder_->set_mode(Mode::own_work);
  }
}

OwnWork::~OwnWork() {
  // A signal handler may have forked, and then this is the child.
  this_recorder = session == session_ ? recorder_ : nullptr;
  if (mode_before_ != Mode::unprepared && !has_interrupted_heapmon()) recorder_->set_mode(mode_before_);
  errno = errno_before_;
}

}  // namespace heapmon
