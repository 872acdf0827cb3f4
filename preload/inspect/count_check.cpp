#include "preload/inspect/count_check.h"

#include <algorithm>

#include "core/format/accounting.h"
#include "core/host/resident_size.h"
#include "preload/bind/allocator_list.h"
#include "preload/inspect/allocator.h"

namespace heapmon::inspect {
namespace {

// For what the allocator and the loader take for themselves, and for each thread's cache in glibc.
constexpr uint64_t kSlack = 1 << 20, kSlackPerThread = 256 << 10;
// Of a sampled figure's error, which is about the geometric mean of the figure and the distance between samples.
constexpr uint64_t kDeviations = 6;

// Allocators round a size up by a quarter at most, but tcmalloc lets a block shrink to half in place.
uint64_t most_room_for(uint64_t bytes) {
  const bool has_tcmalloc = real.main_allocator != nullptr && real.main_allocator->numeric_property != nullptr;
  return bytes + (has_tcmalloc ? bytes : bytes / 4);
}

// A block may also take as much as its alignment, which the address gives away, or a page if glibc has mapped it.
uint64_t most_room_of_live_blocks(const Tracker& tracker) {
  constexpr uint64_t kMostAlignment = 2 << 20, kHeader = 16;
  uint64_t room = 0;
  tracker.for_each_live_block([&](uintptr_t address, const Block& block) {
    const uint64_t alignment =
        address % page_bytes() == kHeader ? page_bytes() : std::min(address & -address, kMostAlignment);
    room += block.weight * (std::max(most_room_for(block.size), alignment) + 2 * kHeader);
    return true;
  });
  return room;
}

// Each other thread may have been stopped with a block that the allocator has and the count has not.
uint64_t bytes_in_flight(const Tracker& tracker) {
  const ProfileFile& profile = tracker.tables.profile;
  uint64_t largest = 0;
  for (uint32_t id = 1; id < profile.size<TableId::rows>() && tracker.is_threaded(); ++id) {
    const format::Row& row = profile.at<TableId::rows>(id);
    if (row.kind == static_cast<uint64_t>(format::Kind::heap)) largest = std::max<uint64_t>(largest, row.first_size);
  }
  return 2 * largest * (std::max<uint64_t>(tracker.registry.size(), 1) - 1);
}

uint64_t sampling_error(uint64_t bytes, uint64_t sample_bytes) {
  return sample_bytes == 0 ? 0 : kDeviations << (highest_bit(bytes + sample_bytes) + highest_bit(sample_bytes) + 2) / 2;
}

// To answer, glibc walks through its free chunks. After a program has taken down a large data structure, that would use
// up the time allowed and give no answer, and it is plain what the memory is. Returns the room of those chunks.
uint64_t room_of_many_freed_blocks(const Tracker& tracker) {
  constexpr uint64_t kManyBlocks = 100'000;
  const ProfileFile& profile = tracker.tables.profile;
  uint64_t blocks = 0;
  uint64_t room = 0;
  for (uint32_t id = 1; id < profile.size<TableId::rows>(); ++id) {
    const format::Row& row = profile.at<TableId::rows>(id);
    const int64_t freed = format::bytes_at_peak(row, profile.header().books) - row.counts.live_bytes();
    if (row.kind != static_cast<uint64_t>(format::Kind::heap) || freed <= 0 || row.counts.allocations == 0) continue;
    const uint64_t size = std::max<uint64_t>(row.counts.bytes / row.counts.allocations, 1);
    blocks += freed / size;
    room += freed / size * glibc_room_for(size);
  }
  // An eighth more is for the chunks that lay free between them.
  return blocks >= kManyBlocks ? room + room / 8 + sampling_error(room, tracker.settings().sample_bytes) : 0;
}

}  // namespace

void check_count(const InspectedProcess& inspected, format::Resident& resident) {
  if (!inspected.may_fork || !inspected.has_whole_run) return;
  const Tracker& tracker = inspected.tracker;
  const auto counted = static_cast<uint64_t>(std::max<int64_t>(tracker.header().books.totals[0].live_bytes, 0));
  const uint64_t slack = kSlack + kSlackPerThread * tracker.registry.size();
  // Asking takes a fork, and most programs leave no room for doubt. All of glibc's ways in are known.
  const bool has_only_glibc = std::ranges::none_of(used_allocators(), &Allocator::has_statistics);
  const uint64_t room_for_doubt = resident.allocator_known != 0 ? resident.allocator_free : resident.allocator_overhead;
  if (has_only_glibc && (real.main_allocator == nullptr || !real.main_allocator->is_glibc() ||
                         room_for_doubt < 8 * slack || room_for_doubt < 8 * slack + room_of_many_freed_blocks(tracker)))
    return;
  const std::optional<UsedBytes> used = ask_for_used_bytes(resident.total);
  if (!used) return;

  const uint64_t error = slack + bytes_in_flight(tracker) +
                         sampling_error(std::max(counted, used->bytes), tracker.settings().sample_bytes);
  if (used->is_of_all && counted > used->bytes + error) resident.overcounted_heap = counted - used->bytes;
  if (used->bytes > most_room_for(counted) + error && used->bytes > most_room_of_live_blocks(tracker) + error) {
    resident.uncounted_heap = used->bytes - counted;
  }
}

}  // namespace heapmon::inspect
