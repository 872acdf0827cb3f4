#include "preload/inspect/resident.h"

#include <numeric>

#include "core/host/resident_size.h"
#include "core/track/recorder.h"
#include "preload/bind/real.h"
#include "preload/inspect/allocator.h"

namespace heapmon::inspect {
namespace {

uint64_t untouched_in_table(const SparseBlocks& blocks, const Survey& survey) {
  const auto for_each_block = [&](const auto& visit) {
    blocks.for_each([&](uintptr_t address, const Block& block) {
      visit(address, block.size, block.weight);
      return true;
    });
  };
  return untouched_bytes(for_each_block, survey.areas(), survey.memory());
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

bool has_unknown_layout(const Tracker& tracker, const Survey& survey) {
  // The first thread's descriptor is in memory that the loader mapped.
  for (const ThreadHandshake* thread = tracker.registry.first(); thread != nullptr; thread = thread->next) {
    const Owner& owner = thread->owner;
    if (load_acquire(owner.life) == Owner::Life::running && owner.tid != owner.pid && owner.start_routine != nullptr &&
        has_no_owner(survey.pieces(), owner.handle)) {
      return true;
    }
  }
  return real.is_glibc && !tracker.tables.sparse_blocks.for_each([&](uintptr_t address, const Block& block) {
    return !is_unrecognised_chunk(survey.pieces(), address, block.size, survey.memory());
  });
}

}  // namespace

format::Resident measure_resident(const InspectedProcess& inspected, const Survey& survey) {
  const Tracker& tracker = inspected.tracker;
  ResidentByOwner owned = resident_by_owner(survey.pieces(), survey.memory());
  const format::Header& header = tracker.header();
  const int64_t counted = header.books.totals[static_cast<size_t>(format::MemoryKind::heap)].live_bytes;
  HeapFacts heap{.live_bytes = static_cast<uint64_t>(std::max<int64_t>(counted, 0)),
                 .untouched_bytes = untouched_in_table(tracker.tables.sparse_blocks, survey),
                 .inherited_bytes = header.process.inherited_bytes};
  if (survey.memory().can_read() && has_unknown_layout(tracker, survey))
    inspected.tracker.tables.profile.note_gap(format::kGapUnknownLayout);
  const RoomFor room_for = tracks_every_block(header.gaps, header.statistics) ? allocators_room_function() : nullptr;
  if (inspected.may_fork && (room_for == nullptr || !inspected.knows_every_block)) {
    heap.free_bytes =
        ask_for_free_bytes(owned[MemoryOwner::allocator], std::reduce(owned.bytes.begin(), owned.bytes.end()));
  }
  if (room_for != nullptr && !heap.free_bytes) heap.overhead_bytes = overhead_bytes(tracker.tables.profile, room_for);
  format::Resident resident = divide_resident_size(Survey::kFolder, survey.areas(), owned, heap);
  if ((header.gaps & format::kGapUnknownLayout) != 0) resident.allocator_known = 0;
  resident.time_ms = header.process.end_ms;
  return resident;
}

}  // namespace heapmon::inspect
