#include "preload/hooks/early_calls.h"

namespace heapmon {

void replay_heap_call(const EarlyEvent& event) {
  const Recording recording;
  if (!recording) return;
  const auto span = [&](uint32_t logged) { return recording->is_sampling() ? 0 : logged; };
  const bool is_resize = event.old_block != nullptr && event.block != nullptr;
  uint64_t old_size = 0;
  if (event.old_block != nullptr) {
    const Block entry = recording->take(event.old_block, span(event.old_span));
    // A block that was no sample has only its span to go by.
    old_size = entry.row == 0 && recording->is_sampling() ? event.old_span : entry.size;
    if (is_resize) recording->note_resize();
    recording->freed(event.old_block, entry);
    if (!is_resize) return recording->add_allocator_time(entry.row, recording->plan_free(entry), event.nanoseconds);
  }
  recording->allocated({event.block, event.size, Caller{}, span(event.span)}, recording->plan_allocation(event.size),
                       event.nanoseconds, is_resize ? &old_size : nullptr);
}

}  // namespace heapmon
