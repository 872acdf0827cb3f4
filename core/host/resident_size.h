// The kernel says how much of each mapping is resident, but not what the memory is for. This is the one rule that
// divides the resident size into the parts that reports show. The library applies it at exit, and the command applies
// it from outside to a running process. They differ only in how much they know of the heap. It uses no malloc.
#pragma once

#include <optional>
#include "core/format/layout.h"
#include "core/host/address_space.h"

namespace heapmon {

// What a block takes in one of glibc's heaps, with its header.
inline size_t glibc_room_for(size_t size) { return std::max<size_t>(round_up(size + sizeof(size_t), 16), 32); }

// What an allocator adds to blocks of one size class. Unless all are of `first_size`, it is an estimate.
template <typename RoomFor>
uint64_t overhead_of(uint64_t blocks, uint64_t bytes, uint64_t first_size, RoomFor allocators_room_for) {
  // A large block's rounding is mostly untouched, so it counts for a page at most.
  const auto room_for = [&](size_t size) { return std::clamp(allocators_room_for(size), size, size + page_bytes()); };
  if (blocks == 0) return 0;
  if (blocks == 1 || bytes == blocks * first_size) return blocks * room_for(bytes / blocks) - bytes;
  constexpr uint64_t kSizes = 16;
  const uint64_t step = bytes / blocks / (2 * kSizes) | 1;
  const uint64_t smallest = bytes / blocks - std::min(bytes / blocks, kSizes / 2 * step);
  uint64_t sum = 0;
  for (uint64_t size = smallest; size < smallest + kSizes * step; size += step) sum += room_for(size) - size;
  return blocks * sum / kSizes;
}

struct HeapFacts {
  uint64_t live_bytes = 0;
  uint64_t untouched_bytes = 0;  // Of the live ones.
  // If one of these is known, the other is what remains of the allocator's memory.
  std::optional<uint64_t> overhead_bytes{}, free_bytes{};
};

// `folder` is the process's, in /proc. Memory that no part accounts for stays unexplained.
format::Resident divide_resident_size(std::string_view folder, std::span<const Area> areas, ResidentByOwner owned,
                                      const HeapFacts& heap);

}  // namespace heapmon
