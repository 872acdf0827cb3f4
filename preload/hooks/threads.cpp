// Gives a new thread its identity: who created it, where, and its name.
#include "preload/hooks/threads.h"

#include <bit>

#include "preload/bind/allocator_list.h"
#include "preload/bind/real.h"
#include "preload/runtime/bus_errors.h"
#include "preload/runtime/reader.h"
#include "preload/runtime/resident_probe.h"
#include "preload/runtime/session.h"
#include "preload/runtime/this_thread.h"

namespace heapmon {
namespace {

using Routine = void* (*)(void*);

// Ends in a jump, so that the thread's stack looks as it would without heapmon.
void* start_thread(void* argument) {
  auto& recorder = *static_cast<Recorder*>(argument);
  unblock_bus_errors();
  adopt_recorder(recorder);
  return recorder.owner.start_routine(exchange(recorder.owner.start_argument, nullptr));
}

Recorder* prepare_child(Caller caller, Routine routine, void* argument) {
  // The allocator's own threads start while it holds its locks.
  const Allocator* allocator = allocator_with_code_at(caller.pc());
  if (allocator != nullptr && allocator->module == real.allocator_module) return nullptr;
  const Recording recording;
  // The last reading until the reader takes over.
  if (recording && !session->tracker.is_threaded()) resident_size();
  Recorder* child = recording ? Recorder::reserve(session->tracker) : nullptr;
  if (child == nullptr) return nullptr;
  child->owner.start_routine = routine;
  child->owner.start_argument = argument;
  recording->describe_child(child->owner, caller);
  // What came before the thread must be counted before it.
  recording->hand_in();
  count_thread(child->owner);
  return child;
}

// `create(routine, argument)` returns 0 if it has started the thread.
template <class Create>
[[gnu::always_inline]] inline int create_thread(Caller caller, Routine routine, void* argument, Create create) {
  found_real();
  if (session != nullptr) prepare_threads();
  Recorder* child = prepare_child(caller, routine, argument);
  const int error = [&] {
    const ProgramsMask mask;
    return child != nullptr ? create(start_thread, child) : create(routine, argument);
  }();
  if (child == nullptr) return error;
  if (error == 0) {
    start_reader();
  } else {
    child->owner.start_argument = nullptr;
    child->tracker().registry.retire(*child, Owner::Life::vacant);
    note_thread_gone();
  }
  return error;
}

}  // namespace

void note_thread_name(pthread_t thread, const char* name) {
  if (!is_own_recording() || resting_recorder() == nullptr) return;
  const OwnWork own_work;
  ThreadName copy{};
  copy_text(copy, name);
  session->tracker.registry.rename(thread, copy);
}

HEAPMON_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                                  void* argument) noexcept {
  return create_thread(this_caller(), routine, argument, [&](Routine first, void* first_argument) {
    return real.pthread_create(thread, attributes, first, first_argument);
  });
}

// Its routine returns an int, which passes through start_thread as a pointer does.
HEAPMON_EXPORT int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  static_assert(thrd_success == 0);
  return create_thread(this_caller(), std::bit_cast<Routine>(routine), argument,
                       [&](Routine first, void* first_argument) {
                         return real.thrd_create(thread, std::bit_cast<thrd_start_t>(first), first_argument);
                       });
}

HEAPMON_EXPORT int pthread_setname_np(pthread_t thread, const char* name) noexcept {
  const int error = found_real().pthread_setname_np(thread, name);
  if (error == 0) note_thread_name(thread, name);
  return error;
}

}  // namespace heapmon
