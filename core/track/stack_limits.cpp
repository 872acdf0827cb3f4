#include "core/track/stack_limits.h"

#include <algorithm>

#include "core/format/records.h"

namespace heapmon {
namespace {

// With a row come its places in the index, and the room that it needs during a fold.
constexpr uint64_t kRowBytes = sizeof(format::Row) + 56, kNodeBytes = sizeof(format::Node);
constexpr uint64_t kModules = 8192, kMostNodes = uint64_t{1} << 30;

// In eighths of the budget. The last is for the frames that a fold stores before it can free any.
constexpr uint64_t kBothShare = 7, kMostForRows = 6, kMostForNodes = 5;

// Sites must not be lost to a small budget, so the folded stacks may always keep this much of heapmon's fixed memory.
constexpr uint64_t kLeastFoldedRows = 5000, kLeastFoldedNodes = 64 << 10;

uint64_t excess(uint64_t amount, uint64_t limit) { return amount - std::min(amount, limit); }

}  // namespace

void StackLimits::start(MemoryBudget& budget, uint32_t max_stacks) {
  budget_ = &budget;
  max_stacks_ = max_stacks;
}

bool StackLimits::is_reached(const StackUsage& usage) {
  if (is_divided_)
    return usage.rows >= limits_.rows || usage.nodes >= limits_.nodes || usage.modules >= limits_.modules;
  const uint64_t rows = usage.rows * kRowBytes;
  const uint64_t nodes = usage.nodes * kNodeBytes;
  const uint64_t needed = 8 * std::max({(rows + nodes) / kBothShare, rows / kMostForRows, nodes / kMostForNodes});
  budget_->note_stacks(needed);
  return needed >= budget_->for_stacks() || usage.rows >= max_stacks_ || usage.modules >= kModules;
}

void StackLimits::divide(const StackUsage& usage) {
  if (is_divided_) return;
  is_divided_ = true;
  const uint64_t eighth = budget_->for_stacks() / 8;
  budget_->note_stacks(budget_->for_stacks());
  const uint64_t unused = excess(kBothShare * eighth, usage.rows * kRowBytes + usage.nodes * kNodeBytes);
  const uint64_t rows =
      std::clamp(usage.rows * kRowBytes + unused / 2, (kBothShare - kMostForNodes) * eighth, kMostForRows * eighth);
  shares_ = {rows / kRowBytes, std::min((kBothShare * eighth - rows) / kNodeBytes, kMostNodes), kModules};
  spare_nodes_ = eighth / kNodeBytes;
  limits_ = shares_;
}

FoldQuota StackLimits::begin_fold(const StackUsage& usage) {
  divide(usage);
  const uint64_t rows = std::min(shares_.rows, max_stacks_);
  const uint64_t nodes = std::min({shares_.nodes / 2, spare_nodes_, rows * 8});
  return {std::max(rows / 3, kLeastFoldedRows), std::max(nodes, kLeastFoldedNodes),
          std::clamp<uint64_t>(rows / 48, 1, 512), std::min(shares_.nodes / 8, spare_nodes_),
          usage.modules >= limits_.modules};
}

void StackLimits::leave_room(const StackUsage& usage, uint64_t parts) {
  // A closed table is folded only to see whether it may open again.
  const uint64_t least_rows = is_closed_ ? 4096 : 16;
  limits_ = {std::max(std::min(shares_.rows, max_stacks_), usage.rows + std::max(usage.rows / parts, least_rows)),
             std::max(shares_.nodes, usage.nodes + usage.nodes / parts),
             std::max(shares_.modules, usage.modules + usage.modules / parts)};
}

uint64_t StackLimits::end_fold(const StackUsage& usage, const StackUsage& whole) {
  is_closed_ = whole.rows >= max_stacks_;
  leave_room(usage, 4);
  // Then it is not the budget that the table has outgrown, or only the folded stacks have.
  if (is_closed_ || (whole.rows < shares_.rows / 3 && whole.nodes < shares_.nodes / 4)) return 0;
  return excess(limits_.rows, shares_.rows) * kRowBytes + excess(limits_.nodes, shares_.nodes) * kNodeBytes;
}

void StackLimits::postpone(const StackUsage& usage) {
  divide(usage);
  leave_room(usage, 32);
}

}  // namespace heapmon
