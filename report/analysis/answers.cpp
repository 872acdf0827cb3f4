#include "report/analysis/answers.h"

#include <algorithm>

#include "report/analysis/chains.h"
#include "report/analysis/hints.h"
#include "report/analysis/stack_order.h"

namespace heapmon {
namespace {

std::vector<SizeBucket> sizes_of(const Profile& profile, std::span<const RowId> members) {
  std::vector<SizeBucket> sizes;
  for (const RowId member : members) {
    const Row& row = profile.rows[member];
    if (row.figures.allocations == 0) continue;
    const uint64_t power = uint64_t{1} << (format::size_class(row.first_size) - 1);
    const uint64_t largest = power + (power - 1);
    auto bucket = std::ranges::lower_bound(sizes, largest, {}, &SizeBucket::largest);
    if (bucket == sizes.end() || bucket->largest != largest) {
      bucket = sizes.insert(bucket, {.smallest = power == 1 ? 0 : power, .largest = largest});
    }
    bucket->allocations = wrapping_sum(bucket->allocations, row.figures.allocations);
    bucket->bytes = wrapping_sum(bucket->bytes, row.figures.total_bytes);
  }
  return sizes;
}

Keeper keeper_of_all(const Report& report, std::span<const RowId> members) {
  Keeper keeper = Keeper::program;
  for (const RowId member : members) {
    if (report.profile.rows[member].figures.live_allocations == 0) continue;
    if (member >= report.keepers.size() || report.keepers[member] == Keeper::program) return Keeper::program;
    keeper = report.keepers[member];
  }
  return keeper;
}

}  // namespace

void add_answers(const Report& report, Table& table) {
  const Profile& profile = report.profile;
  // Advice is about a place in the code, and a module or a thread has many.
  const GroupBy by = table.view.by;
  const bool gives_advice = by == GroupBy::site || by == GroupBy::stack || by == GroupBy::function;
  const std::vector<uint64_t> hashes = stack_hashes(profile);
  const MistakeHints mistakes(profile);
  for (TableRow& row : table.rows) {
    if (row.figures.live_allocations > 0) {
      row.mean_age_seconds =
          static_cast<double>(row.figures.live_age_ms) / 1000 / static_cast<double>(row.figures.live_allocations);
    }
    const Chains chains = find_chains(profile, row.members, hashes);
    row.growth_steps = chains.steps;
    row.copied_bytes = chains.copied_bytes;
    row.sizes = sizes_of(profile, row.members);
    row.keeper = keeper_of_all(report, row.members);
    if (gives_advice && !row.is_other) row.hint = hint_for(profile, row, chains, mistakes);
  }
}

}  // namespace heapmon
