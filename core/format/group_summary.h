// What `heapmon internal groups` writes for the C API: one of these for each group, and nothing else.
#pragma once

#include <array>
#include <cstdint>

namespace heapmon::format {

struct GroupSummary {
  std::array<char, 472> name;
  uint64_t allocations, total_bytes, live_allocations, live_bytes, bytes_at_peak;
};

}  // namespace heapmon::format
