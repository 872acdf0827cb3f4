// The mappings that passed through the hooks, the allocator's among them. A forked child inherits the table.
// Any thread may call, even from a signal handler; taking the lock may block, but not for ever.
#pragma once

#include <cstdint>

#include "core/host/address_space.h"
#include "core/os/shield.h"
#include "core/track/range_table.h"

namespace heapmon::inspect {

struct Mapping {
  MemoryOwner owner = MemoryOwner::unknown;
  uint32_t row = 0;  // 0 if it was not counted.
  uint32_t birth = 0;
  uint32_t era = 0;  // The Tracker's, to which the row belongs.
};

using MappingTable = RangeTable<Mapping>;

[[gnu::visibility("hidden")]] inline constinit bool has_program_moved_break = false;

// Once for each image. Until then the lock cannot be had.
void prepare_mapping_table();

// To be read before a call that unmaps; see RangeTable.
uint64_t newest_mapping();

class MappingsLock {
 public:
  MappingsLock();
  MappingsLock(const MappingsLock&) = delete;
  MappingsLock& operator=(const MappingsLock&) = delete;
  ~MappingsLock();

  // Null if a signal handler has interrupted the holder.
  [[nodiscard]] MappingTable* table() const { return table_; }

 private:
  Unstoppable unstoppable_;
  MappingTable* table_ = nullptr;
};

}  // namespace heapmon::inspect
