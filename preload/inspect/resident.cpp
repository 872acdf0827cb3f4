#include "preload/inspect/resident.h"

#include "preload/inspect/allocator.h"

namespace heapmon::inspect {
namespace {

// Smaller blocks share their pages with others, and are taken to be resident.
constexpr uint64_t kLargeBytes = 2 * kPageBytes;
constexpr uint64_t kSamples = 256;

uint64_t untouched_bytes_in(uintptr_t address, uint64_t size, const Survey& survey, uint64_t& budget) {
  const Area* area = area_at(survey.areas(), address);
  if (area != nullptr && address + size <= area->end) {
    // The area's own figure leaves the block's within these bounds.
    const uint64_t most = std::min(size, area->end - area->start - area->resident);
    const uint64_t least = size - std::min(size, area->resident);
    if (most <= least + size / 100 || size > budget || !survey.memory().knows_pages()) return least;
  }
  if (size > budget) return 0;
  budget -= size;
  return size - survey.memory().resident_bytes(address, address + size);
}

// From a sample of the large blocks, drawn in proportion to their bytes.
uint64_t untouched_bytes(const SparseBlocks& blocks, const Survey& survey) {
  uint64_t total = 0;
  blocks.for_each([&](uintptr_t /*address*/, const Block& block) {
    total += block.size >= kLargeBytes ? block.size * block.weight : 0;
    return true;
  });
  const uint64_t step = total / kSamples;
  uint64_t passed = step / 2;
  uint64_t untouched = 0;
  uint64_t budget = kMostBytesLookedUp;
  blocks.for_each([&](uintptr_t address, const Block& block) {
    if (block.size < kLargeBytes) return total != 0;
    uint64_t stands_for = block.size * block.weight;
    if (stands_for < step) {
      if ((passed += stands_for) < step) return true;
      passed -= stands_for = step;
    }
    const uint64_t bytes = untouched_bytes_in(address, block.size, survey, budget);
    untouched +=
        stands_for / block.size * bytes + stands_for % block.size * (bytes * kPageBytes / block.size) / kPageBytes;
    return true;
  });
  return untouched;
}

// A large block's rounding is mostly untouched, so it counts for a page at most.
uint64_t overhead_bytes(const ProfileFile& profile, RoomFor room_for) {
  const auto resident_room = [&](size_t size) { return std::clamp(room_for(size), size, size + kPageBytes); };
  uint64_t bytes = 0;
  for (uint32_t id = 1; id < profile.size<TableId::rows>(); ++id) {
    const format::Row& row = profile.at<TableId::rows>(id);
    const format::Counts& counts = row.counts;
    if (row.kind != static_cast<uint64_t>(format::Kind::heap) || counts.live_bytes() <= 0) continue;
    bytes += overhead_of(counts.allocations - counts.frees, counts.bytes - counts.freed_bytes, row.first_size,
                         resident_room);
  }
  return bytes;
}

void divide_heap(const InspectedProcess& inspected, const Survey& survey, ResidentByOwner& owned,
                 format::Resident& resident) {
  const Tracker& tracker = inspected.tracker;
  const int64_t counted = tracker.header().books.totals[static_cast<size_t>(format::MemoryKind::heap)].live_bytes;
  auto live = static_cast<uint64_t>(std::max<int64_t>(counted, 0));
  resident.untouched_heap = std::min(live, untouched_bytes(tracker.tables.sparse_blocks, survey));
  live -= resident.untouched_heap;

  const uint64_t in_heaps = owned[MemoryOwner::allocator];
  for (const MemoryOwner owner : {MemoryOwner::large_block, MemoryOwner::allocator, MemoryOwner::unknown}) {
    resident.live_heap += owned.take(owner, live - resident.live_heap);
  }
  const link_map* allocator = tracker.host().allocator_module;
  const RoomFor room_for = inspected.knows_every_block ? room_function_of(allocator) : nullptr;
  if (room_for != nullptr) {
    resident.allocator_overhead = owned.take(MemoryOwner::allocator, overhead_bytes(tracker.tables.profile, room_for));
    resident.allocator_free = owned.take(MemoryOwner::allocator, UINT64_MAX);
    resident.allocator_known = 1;
  } else if (const auto bytes =
                 inspected.may_fork ? ask_for_free_bytes(allocator, in_heaps, resident.total) : std::nullopt) {
    resident.allocator_free = owned.take(MemoryOwner::allocator, *bytes);
    resident.allocator_known = 1;
  }
  resident.allocator_overhead += owned[MemoryOwner::allocator] + owned[MemoryOwner::large_block];
}

}  // namespace

format::Resident measure_resident(const InspectedProcess& inspected, const Survey& survey) {
  format::Resident resident{};
  resident.time_ms = inspected.tracker.header().process.end_ms;
  for (const Area& area : survey.areas()) resident.total += area.resident;
  resident.peak = std::max(resident.total, peak_resident_bytes(Survey::kFolder));
  ResidentByOwner owned = resident_by_owner(survey.pieces(), survey.memory());
  resident.program_mappings = owned[MemoryOwner::program_mapping];
  resident.program_files = owned[MemoryOwner::program_file];
  resident.thread_stacks = owned[MemoryOwner::stack];
  resident.code_and_files = owned[MemoryOwner::code];
  resident.heapmon = owned[MemoryOwner::heapmon];
  divide_heap(inspected, survey, owned, resident);
  return resident;
}

}  // namespace heapmon::inspect
