// What a process has done before its recording starts: see early_events.h. It is part of the Session, so it starts as
// zeros, and a forked child finds it empty.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/unwind/memento.h"

namespace heapmon {

// One call. In the log its return addresses follow it, innermost first.
struct EarlyEvent {
  // Records the call, on a thread whose Recorder is at rest. Null until the real function has returned.
  using Replay = void (*)(const EarlyEvent& event);

  [[nodiscard]] std::span<void* const> stack() const { return {reinterpret_cast<void* const*>(this + 1), depth}; }

  Replay replay;
  void *block, *old_block;
  uint64_t coarse_time_ns;
  uint32_t size, span, old_span, nanoseconds;
  uint32_t depth;
  bool was_missed;  // A signal handler played the log while the real function was running.
};

struct EarlyLog {
  static constexpr uint32_t kDepth = 96;

  uint32_t used_words;
  uint16_t modules;
  bool has_unwinder;
  bool is_busy;    // An event is being added.
  uint64_t bytes;  // That the calls asked for.
  Memento memento;
  alignas(64) std::array<char, Memento::storage_bytes(kDepth)> memento_storage;
  std::array<uintptr_t, 32 << 10> words;  // Enough for some 1,500 allocations and their frees.
};

}  // namespace heapmon
