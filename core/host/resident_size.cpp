#include "core/host/resident_size.h"

#include "core/os/process_status.h"

namespace heapmon {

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
    resident.allocator_known = 1;
    resident.allocator_overhead = owned.take(MemoryOwner::allocator, heap.overhead_bytes.value_or(0));
    resident.allocator_free = owned.take(MemoryOwner::allocator, heap.free_bytes.value_or(UINT64_MAX));
  }
  resident.allocator_overhead += owned[MemoryOwner::allocator] + owned[MemoryOwner::large_block];
  return resident;
}

}  // namespace heapmon
