// Questions to the program's allocator, for the explanation of the resident size and the check of the count.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace heapmon::inspect {

// The room that a request gets. It takes no lock.
using RoomFor = size_t (*)(size_t size);

// Null if the allocator does not tell.
RoomFor allocators_room_function();

// How much of the allocator's resident memory is free, by mallinfo2 or jemalloc's statistics.
//
// Both take locks that an interrupted thread may hold, and mallinfo2 follows lists that the program may have damaged.
// So they run in a forked copy of the process, which wait() and SIGCHLD do not show. There is no answer if the copy
// fails, or if making it would take more than a small share of the run.
std::optional<uint64_t> ask_for_free_bytes(uint64_t allocator_resident, uint64_t process_resident);

struct UsedBytes {
  uint64_t bytes;
  bool is_of_all;  // False if some allocator has no statistics.
};

// The room of the blocks that are in use, by the statistics of all the process's allocators. It is asked in the same
// way.
std::optional<UsedBytes> ask_for_used_bytes(uint64_t process_resident);

}  // namespace heapmon::inspect
