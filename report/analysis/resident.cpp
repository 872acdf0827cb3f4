#include "report/analysis/resident.h"

namespace heapmon {

std::vector<ResidentPart> resident_parts(const format::Resident& resident) {
  if (resident.total == 0) return {};
  std::vector<ResidentPart> parts;
  uint64_t remainder = resident.total;
  const auto add = [&](std::string_view key, std::string_view label, uint64_t bytes) {
    parts.push_back({key, label, static_cast<int64_t>(bytes)});
    remainder -= bytes;
  };
  add("live_heap_bytes", "live heap", resident.live_heap);
  add("allocator_overhead_bytes", "allocator overhead", resident.allocator_overhead);
  add("allocator_free_bytes", "free in the allocator", resident.allocator_free);
  add("anonymous_mapping_bytes", "anonymous mappings", resident.program_mappings);
  add("file_mapping_bytes", "mapped files", resident.program_files);
  add("thread_stack_bytes", "thread stacks", resident.thread_stacks);
  add("code_and_file_bytes", "code and static data", resident.code_and_files);
  add("heapmon_bytes", "heapmon", resident.heapmon);
  add("remainder_bytes", "unexplained", remainder);
  return parts;
}

bool is_resident_surprising(const Process& process) {
  constexpr uint64_t kNotable = uint64_t{32} << 20;
  const format::Resident& resident = process.resident;
  if (resident.total < kNotable + resident.heapmon) return false;
  const uint64_t programs = resident.total - resident.heapmon;
  // After a program has freed everything the allocator's free memory is no news.
  const bool is_fragmented = resident.allocator_free > programs / 2 && resident.live_heap > programs / 100;
  return is_fragmented || resident.untouched_heap > programs ||
         programs / 3 * 2 > static_cast<uint64_t>(process.of(Ledger::heap).peak_bytes);
}

}  // namespace heapmon
