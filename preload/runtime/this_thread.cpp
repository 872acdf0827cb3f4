#include "preload/runtime/this_thread.h"

#include <cerrno>

#include "core/os/shield.h"
#include "preload/bind/real.h"
#include "preload/runtime/bus_errors.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/reader.h"
#include "preload/runtime/session.h"

namespace heapmon {

constinit thread_local Recorder* this_recorder = nullptr;

namespace {

pthread_key_t ending_key;
bool has_ending_key;

// Shared by all threads whose calls are passed on. Only its mode is ever read.
Recorder bystander;

// Later destructors may still allocate, so the thread keeps its Recorder.
void thread_ends(void* /*value*/) {
  Recorder* recorder = this_recorder;
  if (recorder == nullptr || recorder == &bystander || recorder->mode() == Mode::unprepared) return;
  // It jumped out of the allocator, and every call since has passed for the allocator's own.
  if (recorder->mode() == Mode::in_allocator) recorder->note_nested_call();
  if (const Recording recording{}) recording->end_thread();
  store_release(recorder->owner.life, Owner::Life::ending);
  if (exchange(recorder->owner.keeps_reader_running, false)) note_thread_gone();
}

// A thread that was alone may hold any number of bytes in its buffer, and the peak must know of them before it hears
// from a thread that libc started, such as a timer's. Whoever else holds the lock is collecting too.
void collect_from_first_thread() {
  Tracker& tracker = session->tracker;
  if (!tracker.command_lock().try_lock()) return;
  if (tracker.phase() == Tracker::Phase::running) tracker.collect();
  tracker.command_lock().unlock();
}

}  // namespace

void prepare_threads() { has_ending_key = pthread_key_create(&ending_key, thread_ends) == 0; }

void end_thread_abruptly() {
  const Recorder* recorder = this_recorder;
  // A task that clone made may be using another's thread-local storage.
  if (recorder != nullptr && !launch.is_sandboxed && load_relaxed(recorder->owner.tid) == system_call(SYS_gettid))
    thread_ends(nullptr);
}

void forget_this_thread() { this_recorder = nullptr; }

void stand_by() {
  if (bystander.mode() != Mode::own_work) bystander.set_mode(Mode::own_work);
  this_recorder = &bystander;
}

void adopt_recorder(Recorder& recorder) {
  stand_by();
  // A vfork child runs on its parent's thread, under a tid that is about to end.
  recorder.bind(is_own_recording() ? static_cast<uint32_t>(system_call(SYS_gettid)) : 0);
  if (has_ending_key) pthread_setspecific(ending_key, &recorder);
  this_recorder = &recorder;
}

namespace {

Recorder* give_recorder() {
  stand_by();
  Recorder* recorder = nullptr;
  if (ensure_recording()) {
    const bool is_only_thread = session->tracker.registry.first() == nullptr;
    const bool was_threaded = session->tracker.is_threaded();
    recorder = session->tracker.registry.reserve(session->tracker);
    if (!is_only_thread && !was_threaded) collect_from_first_thread();
    if (recorder == nullptr) fetch_add(session->tracker.header().statistics[Statistic::lost_events], 1);
    if (recorder != nullptr && is_only_thread) count_thread(recorder->owner);
  }
  this_recorder = nullptr;
  if (recorder == nullptr) return nullptr;
  adopt_recorder(*recorder);
  if (exchange(session->awaits_reader, false)) start_reader();
  return recorder;
}

}  // namespace

Recorder* prepare_this_thread() {
  found_real();
  if (session != nullptr && session->state() == Session::State::off) return nullptr;
  Recorder* recorder = shielded(give_recorder);
  if (recorder != nullptr) unblock_bus_errors();
  return recorder;
}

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
