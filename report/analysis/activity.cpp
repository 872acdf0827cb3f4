#include "report/analysis/activity.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "report/analysis/caveats.h"
#include "report/analysis/grouping.h"
#include "report/analysis/stack_order.h"
#include "report/analysis/timeline.h"

namespace heapmon {
namespace {

bool continues(const Process& earlier, const Process& later) {
  return earlier.start_monotonic_ns == later.start_monotonic_ns && earlier.generation == later.generation;
}

double weight(const SiteActivity& site, ActivityOrder order) {
  if (order == ActivityOrder::growth) return site.row->growth_bytes_per_second;
  if (order == ActivityOrder::rate) return site.bytes_per_second;
  if (order == ActivityOrder::allocations) return site.allocations_per_second;
  return static_cast<double>(site.row->figures.live_bytes);
}

int64_t weight(const StackActivity& stack, ActivityOrder order) {
  if (order == ActivityOrder::rate) return stack.figures.total_bytes;
  return order == ActivityOrder::allocations ? stack.figures.allocations : stack.figures.live_bytes;
}

}  // namespace

Activity::Activity(Report reading, const Activity* earlier)
    : report(std::move(reading)),
      table(make_table(report, {.sort = SortKey::live})),
      caveats(heapmon::caveats(report, table)),
      timeline(whole_timeline(report.profile)) {
  uint64_t since_ms = process().cleared_ms;
  std::unordered_map<std::string_view, const Figures*> before;
  if (earlier != nullptr && continues(earlier->process(), process())) {
    since_ms = earlier->process().end_ms;
    for (const SiteActivity& site : earlier->sites) before[site.row->site->id] = &site.row->figures;
  }
  const bool has_rates = process().ending == Ending::running && process().end_ms > since_ms;
  const double per_second = has_rates ? 1000.0 / static_cast<double>(process().end_ms - since_ms) : 0;
  for (const TableRow& row : table.rows) {
    if (row.site == nullptr) continue;
    Figures added = row.figures;
    if (const auto found = before.find(row.site->id); found != before.end()) added -= *found->second;
    const auto rate = [&](int64_t amount) { return std::max(0.0, static_cast<double>(amount) * per_second); };
    sites.push_back({&row, rate(added.total_bytes), rate(added.allocations)});
    whole.bytes_per_second += sites.back().bytes_per_second;
    whole.allocations_per_second += sites.back().allocations_per_second;
  }
}

std::vector<SiteActivity> Activity::sorted_sites(ActivityOrder order) const {
  std::vector<SiteActivity> sorted = sites;
  std::ranges::stable_sort(sorted, std::greater{}, [&](const SiteActivity& site) { return weight(site, order); });
  return sorted;
}

std::vector<StackActivity> Activity::sorted_stacks(const TableRow& site, ActivityOrder order) const {
  const Profile& profile = report.profile;
  // Equal chains may be stored more than once.
  const std::vector<uint64_t> chain_hashes = stack_hashes(profile);
  std::unordered_map<uint64_t, size_t> known;
  std::vector<StackActivity> stacks;
  for (const RowId member : site.members) {
    const Row& row = profile.rows[member];
    const auto [found, is_new] = known.try_emplace(chain_hashes[row.node], stacks.size());
    if (is_new) stacks.push_back({row.node, {}});
    stacks[found->second].figures += row.figures;
  }
  std::ranges::stable_sort(stacks, std::greater{}, [&](const StackActivity& stack) { return weight(stack, order); });
  return stacks;
}

}  // namespace heapmon
