// Decides when the stacks have used up their budget, and how much of it the folded ones may keep.
//
// Until the first fold, rows and frames draw on the budget as they come. Then it is divided between them for good,
// since a table does not shrink. If the stacks that cannot be folded fill their table, its limit rises so far that the
// next fold is worth its cost. Calls are serialised by the StackTable.
#pragma once

#include <cstdint>

#include "core/track/memory_budget.h"

namespace heapmon {

struct StackUsage {
  uint64_t rows, nodes, modules;
};

// What a fold may keep of the stacks that hold nothing.
struct FoldQuota {
  uint64_t rows, nodes;
  // A stack stays whole if it has one of so many parts of the peak or the traffic, while their frames fit.
  uint64_t notable_parts, notable_nodes;
  bool forgets_unloaded_modules;
};

class StackLimits {
 public:
  void start(MemoryBudget& budget, uint32_t max_stacks);

  bool is_reached(const StackUsage& usage);
  // Whether the last fold left HEAPMON_MAX_STACKS whole stacks, so that no more may be made.
  [[nodiscard]] bool is_closed() const { return is_closed_; }

  FoldQuota begin_fold(const StackUsage& usage);
  // `whole` is the part of the usage that was not folded. Returns the bytes by which that raises the budget.
  uint64_t end_fold(const StackUsage& usage, const StackUsage& whole);
  // For a fold that could not take place.
  void postpone(const StackUsage& usage);

 private:
  void divide(const StackUsage& usage);
  void leave_room(const StackUsage& usage, uint64_t parts);

  MemoryBudget* budget_;
  uint64_t max_stacks_;
  bool is_divided_, is_closed_;
  uint64_t spare_nodes_;
  StackUsage shares_, limits_;
};

}  // namespace heapmon
