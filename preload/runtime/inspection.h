// The last look at a process: its resident size, its live objects' vtables and, if asked for, its leaks.
#pragma once

#include <optional>

#include "core/format/layout.h"
#include "core/host/address_space.h"
#include "preload/inspect/leak_support.h"

namespace heapmon {

// Once for each image.
void prepare_inspection();

// For format::Process::inherited_bytes. Call it before the recording maps its tables.
uint64_t most_inherited_bytes();

// Lists the mappings that heapmon has made for itself.
void claim_own_memory(LastingVector<Claim>& claims);

// The ending thread makes one before it holds the other threads, with its signals blocked. It may block.
class Inspection {
 public:
  explicit Inspection(format::Ending ending);

  // In this order, for a profile that will be kept. `is_held` is whether every thread answered the Tracker's hold.
  void look_for_leaks(bool is_held, void (*while_stopped)()) const;
  // With `may_postpone`, a large process leaves its resident size to complete_survey().
  void survey(bool is_held, bool may_postpone) const;

 private:
  format::Ending ending_;
  std::optional<inspect::ResizeBarrier> barrier_;  // Only if there is to be a leak scan.
};

// The kernel takes some 10 ms for each GiB to say where the resident memory is, and as long to take back the table of
// blocks. This does both while the command reads the symbols. It does nothing unless they were postponed.
void complete_survey();
bool is_survey_postponed();

}  // namespace heapmon
