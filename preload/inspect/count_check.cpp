#include "preload/inspect/count_check.h"

#include <algorithm>

#include "preload/bind/allocator_list.h"
#include "preload/inspect/allocator.h"

namespace heapmon::inspect {
namespace {

// For what the allocator and the loader take for themselves, and for each thread's cache in glibc.
constexpr uint64_t kSlack = 1 << 20, kSlackPerThread = 256 << 10;
// Of a sampled figure's error, which is about the geometric mean of the figure and the distance between samples.
constexpr uint64_t kDeviations = 6;

// No allocator rounds a size up by more than a quarter, or to more than its alignment, which the address gives away.
uint64_t most_room_of_live_blocks(const Tracker& tracker) {
  constexpr uint64_t kMostAlignment = 2 << 20, kHeader = 32;
  uint64_t room = 0;
  tracker.for_each_live_block([&](uintptr_t address, const Block& block) {
    const uint64_t alignment = std::min(address & -address, kMostAlignment);
    room += block.weight * (std::max(block.size + block.size / 4, alignment) + kHeader);
    return true;
  });
  return room;
}

uint64_t sampling_error(uint64_t bytes, uint64_t sample_bytes) {
  return sample_bytes == 0 ? 0 : kDeviations << (highest_bit(bytes + sample_bytes) + highest_bit(sample_bytes) + 2) / 2;
}

}  // namespace

void check_count(const InspectedProcess& inspected, format::Resident& resident) {
  if (!inspected.may_fork || !inspected.has_whole_run) return;
  const Tracker& tracker = inspected.tracker;
  const auto counted = static_cast<uint64_t>(std::max<int64_t>(tracker.header().books.totals[0].live_bytes, 0));
  const uint64_t slack = kSlack + kSlackPerThread * tracker.registry.size();
  // Asking takes a fork, and most programs leave no room for doubt. All of glibc's ways in are known.
  const bool has_only_glibc = used_allocators().size() == 1;
  const uint64_t room_for_doubt = resident.allocator_known != 0 ? resident.allocator_free : resident.allocator_overhead;
  if (has_only_glibc && room_for_doubt < 8 * slack) return;
  const std::optional<UsedBytes> used = ask_for_used_bytes(resident.total);
  if (!used) return;

  const uint64_t error = slack + sampling_error(std::max(counted, used->bytes), tracker.settings().sample_bytes);
  if (used->is_of_all && counted > used->bytes + error) resident.overcounted_heap = counted - used->bytes;
  if (used->bytes > counted + counted / 4 + error && used->bytes > most_room_of_live_blocks(tracker) + error) {
    resident.uncounted_heap = used->bytes - counted;
  }
}

}  // namespace heapmon::inspect
