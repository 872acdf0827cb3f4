#include "report/analysis/hints.h"

#include <cmath>

#include "report/analysis/growth.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr int64_t kFewestSteps = 5;
constexpr int64_t kFewestCopiedBytes = 1024;
constexpr int64_t kFewestTemporaries = 1000;
constexpr int64_t kFewestTinyBlocks = 100'000;
constexpr int64_t kTinyBytes = 16;

// A growing stack that is a small part of its site does not speak for it.
bool is_worth_fixing(const Chains& chains, const Figures& figures) {
  return chains.steps >= kFewestSteps && chains.copied_bytes >= kFewestCopiedBytes &&
         chains.total_bytes >= figures.total_bytes / 4;
}

std::string chain_hint(const Chains& chains) {
  const std::string grew = "grew " + human_count(chains.steps) + " times";
  if (chains.can_reserve) return grew + ": reserve()";
  return grew + (chains.has_small_steps ? " by small steps: double the size" : ": start larger");
}

bool is_mostly_temporary(const Figures& figures) {
  return figures.temporary_allocations >= kFewestTemporaries &&
         figures.temporary_allocations >= figures.allocations - figures.allocations / 10;
}

bool has_many_tiny_blocks(const Figures& figures) {
  return figures.allocations >= kFewestTinyBlocks && figures.total_bytes / kTinyBytes <= figures.allocations &&
         figures.bytes_at_peak >= kFewestTinyBlocks * kTinyBytes;
}

}  // namespace

std::string hint_for(const Profile& profile, const TableRow& row, const Chains& chains, const MistakeHints& mistakes) {
  const Figures& figures = row.figures;
  if (figures.leaked_allocations > 0) {
    const std::string leaked = "leaked " + counted(figures.leaked_allocations, "block");
    if (figures.indirectly_leaked_allocations == figures.leaked_allocations) return leaked + ": held by other leaks";
    return leaked + (figures.leaked_allocations == 1 ? ": free it" : ": free them");
  }
  if (row.keeper != Keeper::program) {
    return row.keeper == Keeper::c_runtime ? "kept by the C runtime" : "kept by the C++ runtime";
  }
  if (std::string hint = mistakes.hint_for(row); !hint.empty()) return hint;
  if (row.kind == Kind::heap && is_worth_fixing(chains, figures)) return chain_hint(chains);
  if (is_notable_growth(profile, row.growth_bytes_per_second)) {
    return "still growing " + human_bytes(std::llround(row.growth_bytes_per_second)) + "/s: free or bound it";
  }
  if (row.kind != Kind::heap) return {};
  if (is_mostly_temporary(figures)) return "freed at once: reuse a buffer";
  if (has_many_tiny_blocks(figures)) return "many tiny blocks: pack them";
  return {};
}

}  // namespace heapmon
