// jemalloc can discard all the blocks of an arena in one call, and mimalloc all those of a heap. Neither frees them one
// by one, so this finds out which they are, just before the call. It may block.
#pragma once

#include <cstdint>

#include "core/os/scratch_vector.h"
#include "core/track/block.h"
#include "preload/bind/allocator_list.h"

namespace heapmon {

// For any call of an entry that makes no block. Most of them discard nothing.
class BulkFree {
 public:
  BulkFree(const Entry& entry, const SavedCall& call);
  // After the call, with what it returned.
  void finish(int result);

 private:
  struct Doomed {
    void* address;
    size_t span;
    Block block;
  };

  void find_in_arena(const Allocator& allocator, unsigned arena);
  void take_from_arena(const Entry& entry, unsigned arena);

  ScratchVector<Doomed> doomed_;
  uint32_t era_ = 0;
};

}  // namespace heapmon
