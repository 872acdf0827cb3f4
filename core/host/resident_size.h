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

// Whether every block that the process has allocated itself is in the figures.
inline bool tracks_every_block(uint32_t gaps, const format::Statistics& statistics) {
  constexpr uint32_t kUntracked = format::kGapsInTime | format::kGapsInHooks | format::kGapOutOfMemory;
  return (gaps & kUntracked) == 0 && statistics[format::Statistic::lost_events] == 0;
}

// Smaller blocks share their pages with others, and are taken to be resident.
inline bool may_be_untouched(uint64_t size) { return size >= 2 * page_bytes(); }

// `budget` is how many more bytes may be looked up in the page table.
uint64_t untouched_bytes_in(uintptr_t address, uint64_t size, std::span<const Area> areas, const ProcessMemory& memory,
                            uint64_t& budget);

// How much of the live blocks is not resident, from a sample of the large ones that is drawn in proportion to their
// bytes. `for_each_block(visit)` calls `visit(address, size, weight)` for each block.
template <typename ForEachBlock>
uint64_t untouched_bytes(ForEachBlock for_each_block, std::span<const Area> areas, const ProcessMemory& memory) {
  constexpr uint64_t kSamples = 256;
  uint64_t total = 0;
  for_each_block([&](uintptr_t /*address*/, uint64_t size, uint64_t weight) {
    total += may_be_untouched(size) ? size * weight : 0;
  });
  if (total == 0) return 0;
  const uint64_t step = total / kSamples;
  uint64_t passed = step / 2;
  uint64_t untouched = 0;
  uint64_t budget = kMostBytesLookedUp;
  for_each_block([&](uintptr_t address, uint64_t size, uint64_t weight) {
    if (!may_be_untouched(size)) return;
    uint64_t stands_for = size * weight;
    if (stands_for < step) {
      if ((passed += stands_for) < step) return;
      passed -= stands_for = step;
    }
    const uint64_t bytes = untouched_bytes_in(address, size, areas, memory, budget);
    untouched += stands_for / size * bytes + stands_for % size * (bytes * page_bytes() / size) / page_bytes();
  });
  return untouched;
}

struct HeapFacts {
  uint64_t live_bytes = 0;
  uint64_t untouched_bytes = 0;  // Of the live ones.
  // If one of these is known, the other is what remains of the allocator's memory.
  std::optional<uint64_t> overhead_bytes{}, free_bytes{};
  uint64_t inherited_bytes = 0;  // The most that the blocks from before a fork can take of what remains.
};

// `folder` is the process's, in /proc. Memory that no part accounts for stays unexplained.
format::Resident divide_resident_size(std::string_view folder, std::span<const Area> areas, ResidentByOwner owned,
                                      const HeapFacts& heap);

}  // namespace heapmon
