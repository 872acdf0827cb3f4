// Growth chains: a buffer that again and again gives way to a larger one, by realloc or by allocate, copy, free.
//
// A stack that merely replaces blocks of random sizes also frees a smaller one half of the time, and one that
// shrinks or reuses a buffer also calls realloc. So each stack is judged on its own, by the share of its allocations
// that were steps and by their sizes.
#pragma once

#include <cstdint>
#include <span>

#include "report/model/profile.h"

namespace heapmon {

struct Chains {
  int64_t steps = 0;
  int64_t copied_bytes = 0;      // The old sizes. A realloc that finds room in place copies less.
  int64_t total_bytes = 0;       // Of the stacks that grow.
  int64_t buffers = 0;           // Those that began at these stacks.
  bool can_reserve = false;      // The stack that copies most does so inside a container that has reserve().
  bool has_small_steps = false;  // It adds a little each time, so that the copying is quadratic.
};

// The hashes are by node: equal stacks may have different nodes.
Chains find_chains(const Profile& profile, std::span<const RowId> members, std::span<const uint64_t> stack_hashes);

}  // namespace heapmon
