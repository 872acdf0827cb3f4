// A figure that a hook counts has to be added from a trace buffer to a row, read from the mapped profile, stored in the
// compact profile and summed when rows or profiles are merged. This one list drives all of those steps.
//
// To record something new, add a line at the end of the list, count it in the hook, and give it a column in
// report/render/columns.cpp. Neither format needs a new version: in older files the new figure reads as zero.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/atomic.h"

// X(its name in format::Counts, its name in the command's Figures, its place in kFigureFields)
//
// The order belongs to the mapped format and the places to the compact one, so neither may change. A new line takes the
// first place that report/model/figures.h does not use.
#define HEAPMON_COUNTERS(X)                                                                      \
  X(temporaries, temporary_allocations, 5)                                                       \
  X(reallocations, reallocations, 6)                                                             \
  X(realloc_old_bytes, realloc_old_bytes, 7)                                                     \
  /* Blocks freed right after their own stack allocated a larger one, as when a vector grows. */ \
  X(outgrown, outgrown, 8)                                                                       \
  X(outgrown_bytes, outgrown_bytes, 9)                                                           \
  /* An estimate of the time in the allocator, from timing a random share of the calls. */       \
  X(allocator_ns, allocator_ns, 10)

namespace heapmon::format {

// Figures that only add up. With sampling they are already weighted.
struct Counts {
  // A hook writes each of these pairs with one store, so a call that is killed is counted whole or not at all.
  uint64_t allocations, bytes;
  uint64_t frees, freed_bytes;
  uint64_t freed_births_ms;  // The sum of the times at which the freed blocks were allocated.
#define HEAPMON_MEMBER(counter, figure, place) uint64_t counter;
  HEAPMON_COUNTERS(HEAPMON_MEMBER)
#undef HEAPMON_MEMBER

  // Negative for a while if one thread's frees are applied before another's allocations.
  [[nodiscard]] int64_t live_bytes() const { return static_cast<int64_t>(bytes - freed_bytes); }
  // An estimate, for a thread that does not keep others from adding to these.
  [[nodiscard]] int64_t changing_live_bytes() const {
    return static_cast<int64_t>(load_relaxed(bytes) - load_relaxed(freed_bytes));
  }
};

inline constexpr size_t kCounters = sizeof(Counts) / sizeof(uint64_t);

inline void add_counts(Counts& sum, const Counts& more) {
  sum.allocations += more.allocations;
  store_relaxed(sum.bytes, sum.bytes + more.bytes);
  sum.frees += more.frees;
  store_relaxed(sum.freed_bytes, sum.freed_bytes + more.freed_bytes);
  sum.freed_births_ms += more.freed_births_ms;
#define HEAPMON_ADD(counter, figure, place) sum.counter += more.counter;
  HEAPMON_COUNTERS(HEAPMON_ADD)
#undef HEAPMON_ADD
}

}  // namespace heapmon::format
