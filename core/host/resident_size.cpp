#include "core/host/resident_size.h"

#include "core/os/process_status.h"

namespace heapmon {

uint64_t untouched_bytes_in(uintptr_t address, uint64_t size, std::span<const Area> areas, const ProcessMemory& memory,
                            uint64_t& budget) {
  const Area* area = area_at(areas, address);
  if (area != nullptr && address + size <= area->end) {
    // The area's own figure leaves the block's within these bounds.
    const uint64_t most = std::min(size, area->end - area->start - area->resident);
    const uint64_t least = size - std::min(size, area->resident);
    if (most <= least + size / 100 || size > budget || !memory.knows_pages()) return least;
  }
  if (size > budget) return 0;
  budget -= size;
  return size - memory.resident_bytes(address, address + size);
}

format::Resident divide_resident_size(std::string_view folder, std::span<const Area> areas, ResidentByOwner owned,
                                      const HeapFacts& heap) {
  format::Resident resident{};
  for (const Area& area : areas) resident.total += area.resident;
  const std::optional<ProcessStatus> status = read_process_status(proc_path(folder, "status").c_str());
  resident.peak = std::max(resident.total, status ? status->peak_resident_bytes : 0);
  resident.program_mappings = owned[MemoryOwner::program_mapping];
  resident.program_files = owned[MemoryOwner::program_file];
  resident.thread_stacks = owned[MemoryOwner::stack];
  resident.code_and_files = owned[MemoryOwner::code];
  resident.heapmon = owned[MemoryOwner::heapmon];

  resident.untouched_heap = std::min(heap.live_bytes, heap.untouched_bytes);
  for (const MemoryOwner owner : {MemoryOwner::large_block, MemoryOwner::allocator, MemoryOwner::unknown}) {
    resident.live_heap += owned.take(owner, heap.live_bytes - resident.untouched_heap - resident.live_heap);
  }
  if (heap.overhead_bytes || heap.free_bytes) {
    resident.allocator_overhead = owned.take(MemoryOwner::allocator, heap.overhead_bytes.value_or(0));
    // Only what the inherited blocks cannot fill is sure to be free. A daemon inherits too little to matter.
    const uint64_t inherited = heap.inherited_bytes - std::min(heap.inherited_bytes, owned[MemoryOwner::large_block]);
    const uint64_t in_doubt = heap.free_bytes ? 0 : owned.take(MemoryOwner::allocator, inherited);
    resident.allocator_overhead += in_doubt;
    resident.allocator_free = owned.take(MemoryOwner::allocator, heap.free_bytes.value_or(UINT64_MAX));
    resident.allocator_known = in_doubt <= (resident.live_heap + resident.allocator_free) / 16 ? 1 : 0;
  }
  resident.allocator_overhead += owned[MemoryOwner::allocator] + owned[MemoryOwner::large_block];
  return resident;
}

}  // namespace heapmon
