#include "report/analysis/resident.h"

#include <algorithm>

namespace heapmon {

std::vector<ResidentPart> resident_parts(const format::Resident& resident) {
  if (resident.total == 0) return {};
  std::vector<ResidentPart> parts;
  uint64_t remainder = resident.total;
  const auto add = [&](std::string_view label, uint64_t bytes) {
    parts.push_back({kResidentKeys[parts.size()], label, static_cast<int64_t>(bytes)});
    remainder -= bytes;
  };
  add("live heap", resident.live_heap);
  // No allocator adds that much to its blocks.
  const bool has_untracked = resident.allocator_overhead > 4 * resident.live_heap;
  add(resident.allocator_known == 0 ? "the rest of the heap, free or in use"
      : has_untracked               ? "blocks that were not tracked"
                                    : "allocator overhead",
      resident.allocator_overhead);
  add("free in the allocator", resident.allocator_free);
  add("anonymous mappings", resident.program_mappings);
  add("mapped files", resident.program_files);
  add("thread stacks", resident.thread_stacks);
  add("code and static data", resident.code_and_files);
  add("heapmon", resident.heapmon);
  add("unexplained", remainder);
  return parts;
}

bool is_resident_surprising(const Process& process) {
  constexpr uint64_t kNotable = uint64_t{32} << 20;
  const format::Resident& resident = process.resident;
  if (resident.total < kNotable + resident.heapmon) return false;
  const uint64_t programs = resident.total - resident.heapmon;
  // After a program has freed everything the allocator's free memory is no news.
  const bool is_fragmented = resident.allocator_free > programs / 2 && resident.live_heap > programs / 100;
  const auto peak = static_cast<uint64_t>(process.of(MemoryKind::heap).peak_bytes);
  return is_fragmented || resident.untouched_heap > programs ||
         programs / 3 * 2 > peak - std::min(peak, resident.untouched_heap);
}

}  // namespace heapmon
