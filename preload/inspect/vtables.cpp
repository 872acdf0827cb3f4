#include "preload/inspect/vtables.h"

#include "core/host/loaded_modules.h"
#include "core/os/scratch_vector.h"
#include "preload/inspect/inspected_process.h"

namespace heapmon::inspect {
namespace {

// So many blocks that agree speak for the rest of their row, of which only some are then read.
constexpr uint32_t kConvincingBlocks = 256, kLaterStride = 61;
// Costs are counted, not timed, so that the result does not depend on the machine's load.
constexpr int64_t kVisitNs = 10, kReadNs = 1000, kLeastBudgetNs = 1'000'000, kShareOfRun = 400;

class Census {
 public:
  Census(const ProcessMemory& memory, uint32_t rows) : memory_(memory), rows_(rows) { tallies_.reserve(rows); }

  // Returns false once the budget is spent.
  bool add(uintptr_t address, const Block& block) {
    if (tallies_.has_failed() || (budget_ns_ -= kVisitNs) < 0) return false;
    Tally& tally = tallies_[block.row];
    if (tally.is_ruled_out || (++tally.visits > kConvincingBlocks && tally.visits % kLaterStride != 0)) return true;
    const uintptr_t word = block.size >= sizeof word && block.size % sizeof word == 0 ? word_at(address) : 0;
    tally.is_ruled_out = tally.blocks == 0 ? !is_vtable(word) : word != tally.vtable;
    tally.vtable = word;
    ++tally.blocks;
    tally.bytes += block.size;
    return true;
  }

  void add_findings(Tables& tables) const {
    for (uint32_t row = 1; row < rows_ && !tallies_.has_failed(); ++row) {
      const Tally& tally = tallies_[row];
      if (tally.blocks == 0 || tally.is_ruled_out) continue;
      const format::Counts& counts = tables.profile.at<TableId::rows>(row).counts;
      const bool is_whole = budget_ns_ >= 0 || tally.blocks == counts.allocations - counts.frees;
      if (!is_whole && tally.blocks < kConvincingBlocks) continue;
      if (const uint32_t node = tables.stacks.node_of(tables.code.place_of(tally.vtable))) {
        add_finding(tables.profile, {format::FindingKind::vtable, row, node, 0, tally.blocks, tally.bytes});
      }
    }
  }

 private:
  struct Tally {
    uintptr_t vtable;
    uint64_t bytes;
    uint32_t blocks, visits;
    bool is_ruled_out;
  };

  // Through the kernel, since the program may have protected the page. All ones if it cannot be read.
  uintptr_t word_at(uintptr_t address) {
    budget_ns_ -= kReadNs;
    uintptr_t word = 0;
    return memory_.read(address, word) ? word : UINTPTR_MAX;
  }

  // In the Itanium ABI the offset to the whole object, which is 0, lies two words before.
  bool is_vtable(uintptr_t word) {
    return word % sizeof word == 0 && module_at(word) != nullptr && word_at(word - 2 * sizeof word) == 0;
  }

  const ProcessMemory& memory_;
  uint32_t rows_;
  ScratchVector<Tally> tallies_;
  int64_t budget_ns_ = kLeastBudgetNs + static_cast<int64_t>(clock_ns(CLOCK_PROCESS_CPUTIME_ID)) / kShareOfRun;
};

}  // namespace

void count_vtables(Tracker& tracker, const ProcessMemory& memory) {
  const format::Totals& heap = tracker.header().books.totals[static_cast<size_t>(format::MemoryKind::heap)];
  if (heap.live_bytes <= 0) return;
  Census census(memory, tracker.tables.profile.size<TableId::rows>());
  uint64_t unseen = heap.allocations - heap.frees;
  tracker.for_each_live_block([&](uintptr_t address, const Block& block) {
    return census.add(address, block) && (unseen -= block.weight) != 0;
  });
  census.add_findings(tracker.tables);
}

}  // namespace heapmon::inspect
