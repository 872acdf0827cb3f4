// The resident size of a process, in parts that add up to it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "report/model/profile.h"

namespace heapmon {

struct ResidentPart {
  std::string_view key;  // In JSON and CSV.
  std::string_view label;
  int64_t bytes = 0;
};

inline constexpr auto kResidentKeys = std::to_array<std::string_view>(
    {"live_heap_bytes", "allocator_overhead_bytes", "allocator_free_bytes", "anonymous_mapping_bytes",
     "file_mapping_bytes", "thread_stack_bytes", "code_and_file_bytes", "heapmon_bytes", "remainder_bytes"});

// Every part in the order of those keys, the remainder last; none if it was never measured.
std::vector<ResidentPart> resident_parts(const format::Resident& resident);

// Measures the resident size of a profile's one process, if it is running on this machine and may be looked at.
void measure_running_process(Profile& profile);

// Whether the heap figures alone would mislead about it.
bool is_resident_surprising(const Process& process);

}  // namespace heapmon
