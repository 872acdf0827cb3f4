// heapmon's own counters. The order is part of the profile's format: add at the end.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// X(name, whether a reset keeps it)
#define HEAPMON_STATISTICS(X)      \
  X(flush_enqueues, false)         \
  X(flush_dequeues, false)         \
  X(free_enqueues, false)          \
  X(free_dequeues, false)          \
  X(buffers_in_use, true)          \
  X(buffers_in_use_max, false)     \
  X(buffers_allocated, true)       \
  X(buffer_capacity_bytes, true)   \
  X(bytes_submitted, false)        \
  X(bytes_reclaimed, false)        \
  X(reclaim_nanoseconds, false)    \
  X(stack_cache_lookups, false)    \
  X(stack_cache_misses, false)     \
  X(stack_cache_collisions, false) \
  X(stack_cache_purges, false)     \
  X(stacks_taken, false)           \
  X(frames_taken, false)           \
  X(stacks_truncated, false)       \
  X(frames_reused, false)          \
  X(unknown_frees, false)          \
  X(lost_events, true)             \
  X(own_memory_bytes, true)        \
  X(verified_stacks, false)        \
  X(unwinder_disagreements, false) \
  X(unbalanced_scope_ends, false)  \
  X(drain_nanoseconds, false)      \
  X(folds, true)                   \
  X(stacks_folded, true)           \
  X(fold_nanoseconds, false)       \
  X(memory_raised_bytes, true)     \
  X(serial_drain_nanoseconds, false)

namespace heapmon::format {

enum class Statistic : uint8_t {
#define HEAPMON_ENUMERATOR(name, kept) name,
  HEAPMON_STATISTICS(HEAPMON_ENUMERATOR)
#undef HEAPMON_ENUMERATOR
};

struct StatisticSpec {
  const char* name;
  bool survives_reset;
};

inline constexpr std::array kStatisticSpecs{
#define HEAPMON_SPEC(name, kept) StatisticSpec{#name, kept},
    HEAPMON_STATISTICS(HEAPMON_SPEC)
#undef HEAPMON_SPEC
};

struct Statistics {
  std::array<uint64_t, 48> values;

  uint64_t& operator[](Statistic which) { return values[static_cast<size_t>(which)]; }
  uint64_t operator[](Statistic which) const { return values[static_cast<size_t>(which)]; }
};

}  // namespace heapmon::format
