// A profile has sums for each stack, and no addresses of blocks. To tell how much of a running process's heap was never
// touched, this reads its large blocks out of the library's own table, without stopping it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/os/process_memory.h"
#include "report/model/profile.h"

namespace heapmon {

struct LargeBlock {
  uintptr_t address;
  uint64_t size;
  uint64_t weight;  // How many blocks it stands for.
};

// Nothing if the process's memory may not be read, or its library does not say where the table is. A block that is
// allocated or freed meanwhile may be missed.
std::optional<std::vector<LargeBlock>> read_large_blocks(const Process& process, const ProcessMemory& memory);

}  // namespace heapmon
