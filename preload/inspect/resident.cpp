#include "preload/inspect/resident.h"

#include <numeric>

#include "core/host/resident_size.h"
#include "preload/inspect/allocator.h"

namespace heapmon::inspect {
namespace {

// Smaller blocks share their pages with others, and are taken to be resident.
bool is_large(const Block& block) { return block.size >= 2 * page_bytes(); }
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
    total += is_large(block) ? block.size * block.weight : 0;
    return true;
  });
  const uint64_t step = total / kSamples;
  uint64_t passed = step / 2;
  uint64_t untouched = 0;
  uint64_t budget = kMostBytesLookedUp;
  blocks.for_each([&](uintptr_t address, const Block& block) {
    if (!is_large(block)) return total != 0;
    uint64_t stands_for = block.size * block.weight;
    if (stands_for < step) {
      if ((passed += stands_for) < step) return true;
      passed -= stands_for = step;
    }
    const uint64_t bytes = untouched_bytes_in(address, block.size, survey, budget);
    untouched +=
        stands_for / block.size * bytes + stands_for % block.size * (bytes * page_bytes() / block.size) / page_bytes();
    return true;
  });
  return untouched;
}

uint64_t overhead_bytes(const ProfileFile& profile, RoomFor room_for) {
  uint64_t bytes = 0;
  for (uint32_t id = 1; id < profile.size<TableId::rows>(); ++id) {
    const format::Row& row = profile.at<TableId::rows>(id);
    const format::Counts& counts = row.counts;
    if (row.kind != static_cast<uint64_t>(format::Kind::heap) || counts.live_bytes() <= 0) continue;
    bytes +=
        overhead_of(counts.allocations - counts.frees, counts.bytes - counts.freed_bytes, row.first_size, room_for);
  }
  return bytes;
}

}  // namespace

format::Resident measure_resident(const InspectedProcess& inspected, const Survey& survey) {
  const Tracker& tracker = inspected.tracker;
  ResidentByOwner owned = resident_by_owner(survey.pieces(), survey.memory());
  const int64_t counted = tracker.header().books.totals[static_cast<size_t>(format::MemoryKind::heap)].live_bytes;
  HeapFacts heap{static_cast<uint64_t>(std::max<int64_t>(counted, 0)),
                 untouched_bytes(tracker.tables.sparse_blocks, survey)};
  if (const RoomFor room_for = inspected.knows_every_block ? allocators_room_function() : nullptr) {
    heap.overhead_bytes = overhead_bytes(tracker.tables.profile, room_for);
  } else if (inspected.may_fork) {
    heap.free_bytes =
        ask_for_free_bytes(owned[MemoryOwner::allocator], std::reduce(owned.bytes.begin(), owned.bytes.end()));
  }
  format::Resident resident = divide_resident_size(Survey::kFolder, survey.areas(), owned, heap);
  resident.time_ms = tracker.header().process.end_ms;
  return resident;
}

}  // namespace heapmon::inspect
