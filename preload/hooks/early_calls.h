// The hooks' side of the log that a small process keeps before it has a recording: see runtime/early_events.h.
// Each of these makes the real call and notes it, or does nothing and says so. The allocator is glibc's.
#pragma once

#include <optional>

#include "preload/bind/real.h"
#include "preload/runtime/early_events.h"
#include "preload/runtime/this_thread.h"

namespace heapmon {

// For any call of the allocator: it may have freed `old_block`, and may have made `block`.
void replay_heap_call(const EarlyEvent& event);
inline void replay_nothing(const EarlyEvent& /*event*/) {}

inline void end_early_call(EarlyEvent& event, void* block, bool has_span, bool has_any_effect) {
  event.block = block;
  event.span = block != nullptr && has_span ? static_cast<uint32_t>(glibc_span(block)) : 0;
  end_early_event(event, has_any_effect ? replay_heap_call : replay_nothing);
}

inline void note_old_block(EarlyEvent& event, void* old) {
  event.old_block = old;
  // A block from before the log may be of any size.
  event.old_span = static_cast<uint32_t>(std::min<size_t>(glibc_span(old), UINT32_MAX));
}

template <class Call>
[[gnu::noinline]] std::optional<void*> allocate_early(size_t size, Caller caller, bool has_span, Call call) {
  EarlyEvent* event = add_early_event(&caller, size);
  if (event == nullptr) return std::nullopt;
  void* block = run_early(*event, [&] { return call(size); });
  end_early_call(*event, block, has_span, block != nullptr);
  return block;
}

template <class Call>
[[gnu::noinline]] std::optional<void*> resize_early(void* old, size_t size, Caller caller, Call call) {
  EarlyEvent* event = add_early_event(&caller, size);
  if (event == nullptr) return std::nullopt;
  note_old_block(*event, old);
  const auto resized = run_early(*event, call);
  end_early_call(*event, resized.block, true, resized.is_old_gone);
  return resized.block;
}

template <class Call>
[[gnu::noinline]] bool release_early(void* block, Call call) {
  EarlyEvent* event = add_early_event(nullptr, 0);
  if (event == nullptr) return false;
  note_old_block(*event, block);
  run_early(*event, [&] { return call(block), 0; });
  end_early_call(*event, nullptr, false, true);
  return true;
}

// Before a call after which the log could not be played as well as now.
inline void record_early_events() {
  if (has_early_events()) resting_recorder();
}

// A child may return from the signal handler into the log, and only a recording hands it the memory for that.
inline void prepare_early_log_for_fork() {
  if (is_early_log_busy()) resting_recorder();
}

}  // namespace heapmon
