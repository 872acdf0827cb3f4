// The functions of heapmon.h that change what is recorded.
#include "preload/hooks/api.h"
#include "preload/hooks/intercept.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/reader.h"

using namespace heapmon;

int heapmon_is_loaded() { return 1; }

int heapmon_set_collecting(int on) {
  return with_tracker([on](Tracker& tracker) {
    const std::atomic_ref control(tracker.header().control);
    on != 0 ? control.fetch_or(format::kControlCollecting) : control.fetch_and(~format::kControlCollecting);
    tracker.note_collecting(on != 0);
    tracker.registry.alert_all();
    return 0;
  });
}

int heapmon_is_collecting() {
  const auto read = [](Tracker& tracker) {
    return (load_acquire(tracker.header().control) & format::kControlCollecting) != 0 ? 1 : 0;
  };
  return with_tracker(read) == 1 ? 1 : 0;
}

int heapmon_clear() {
  return with_tracker([](Tracker& tracker) {
    fetch_add(tracker.header().control, format::kControlClearUnit);
    return tracker.clear_if_asked() ? 0 : -ETIMEDOUT;
  });
}

int heapmon_close() {
  const int error = with_tracker([](Tracker&) { return 0; });
  if (error != 0) return error;
  retire_reader();
  return close_recording(format::Ending::closed);
}

void heapmon_scope_begin(const char* name) {
  if (const Recording recording{}) recording->begin_scope(name != nullptr && *name != '\0' ? name : "(unnamed)");
}

void heapmon_scope_end() {
  if (const Recording recording{}) recording->end_scope();
}

void heapmon_pool_allocated(const void* block, size_t size) {
  note_if_lost();
  const Recording recording;
  if (recording && block != nullptr) recording->pool_allocated(reinterpret_cast<uintptr_t>(block), size, this_caller());
}

void heapmon_pool_freed(const void* block) {
  note_if_lost();
  const Recording recording;
  if (recording && block != nullptr) recording->pool_freed(reinterpret_cast<uintptr_t>(block));
}
