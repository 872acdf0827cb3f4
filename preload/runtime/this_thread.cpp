#include "preload/runtime/this_thread.h"

#include "core/host/libc.h"
#include "core/os/shield.h"
#include "preload/bind/real.h"
#include "preload/runtime/bus_errors.h"
#include "preload/runtime/early_events.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/reader.h"
#include "preload/runtime/session.h"
#include "preload/runtime/startup.h"

namespace heapmon {

namespace {

pthread_key_t ending_key;
bool has_ending_key;

// Later destructors may still allocate, so the thread keeps its Recorder.
void thread_ends(void* /*value*/) {
  Recorder* recorder = this_recorder;
  if (recorder == nullptr || is_standing_by() || recorder->mode() == Mode::unprepared) return;
  // It left the allocator in a way that no hook saw, and every call since has passed for the allocator's own.
  if (recorder->mode() == Mode::in_allocator) recorder->note_nested_call();
  if (const Recording recording{}) recording->end_thread();
  recorder->tracker().registry.retire(*recorder, Owner::Life::ending);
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

void prepare_threads() {
  if (has_ending_key || !find_thread_functions()) return;
  const OwnWork own_work;
  has_ending_key = libc.pthread_key_create(&ending_key, thread_ends) == 0;
  // The thread is older than the key if libpthread came with a plugin.
  if (has_ending_key) libc.pthread_setspecific(ending_key, this_recorder);
}

void end_thread_abruptly() {
  const Recorder* recorder = this_recorder;
  // A task that clone made may be using another's thread-local storage.
  if (recorder != nullptr && !launch.is_sandboxed && load_relaxed(recorder->owner.tid) == own_tid())
    thread_ends(nullptr);
}

void adopt_recorder(Recorder& recorder) {
  stand_by();
  // A vfork child runs on its parent's thread, under a tid that is about to end.
  recorder.bind(is_own_recording() ? own_tid() : 0);
  if (has_ending_key) libc.pthread_setspecific(ending_key, &recorder);
  this_recorder = &recorder;
}

namespace {

Recorder* give_recorder() {
  stand_by();
  Recorder* recorder = nullptr;
  bool is_only_thread = false;
  if (ensure_recording()) {
    prepare_threads();
    is_only_thread = session->tracker.registry.first() == nullptr;
    const bool was_threaded = session->tracker.is_threaded();
    recorder = Recorder::reserve(session->tracker);
    if (!is_only_thread && !was_threaded) collect_from_first_thread();
    if (recorder == nullptr) fetch_add(session->tracker.header().statistics[Statistic::lost_events], 1);
    if (recorder != nullptr && is_only_thread) count_thread(recorder->owner);
  }
  this_recorder = nullptr;
  if (recorder == nullptr) return nullptr;
  adopt_recorder(*recorder);
  if (is_only_thread) replay_early_events(*recorder);
  if (exchange(session->awaits_reader, false)) start_reader();
  return recorder;
}

}  // namespace

Recorder* prepare_this_thread() {
  found_real();
  if (!libc.is_usable || (session != nullptr && session->state() == Session::State::off)) return nullptr;
  Recorder* recorder = shielded(give_recorder);
  if (recorder != nullptr) unblock_bus_errors();
  return recorder;
}

}  // namespace heapmon
