// The resident size of a process, in parts that add up to it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "report/model/profile.h"

namespace heapmon {

struct ResidentPart {
  std::string_view key;  // In JSON.
  std::string_view label;
  int64_t bytes = 0;
};

// Every part, the remainder last; none if it was never measured.
std::vector<ResidentPart> resident_parts(const format::Resident& resident);

// Measures the resident size of a profile's one process, if it is running on this machine and may be looked at.
void measure_running_process(Profile& profile);

// Whether the heap figures alone would mislead about it.
bool is_resident_surprising(const Process& process);

}  // namespace heapmon
