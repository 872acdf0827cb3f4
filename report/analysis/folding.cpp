#include "report/analysis/folding.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/support/text.h"

namespace heapmon {
namespace {

struct FoldedAllocations {
  int64_t all = 0, without_site = 0, without_module = 0;
};

FoldedAllocations count_folded(const Report& report, MemoryKind memory_kind) {
  const Profile& profile = report.profile;
  std::vector<bool> is_folded(profile.nodes.size());
  for (NodeId id = 1; id < profile.nodes.size(); ++id) {
    const Mark mark = profile.addresses[profile.nodes[id].address].mark;
    is_folded[id] = is_folded[profile.nodes[id].parent] || mark == Mark::folded || mark == Mark::folded_cut;
  }
  FoldedAllocations folded;
  for (const Row& row : profile.rows) {
    if (!is_folded[row.node] || format::memory_kind_of(row.kind) != memory_kind) continue;
    const auto add_to = [&](int64_t& sum) { sum = wrapping_sum(sum, row.figures.allocations); };
    const Mark site = profile.addresses[report.sites.of(row.node).address].mark;
    add_to(folded.all);
    if (site == Mark::folded_cut) add_to(folded.without_site);
    if (site == Mark::unloaded) add_to(folded.without_module);
  }
  return folded;
}

}  // namespace

void describe_folding(const Report& report, const Table& table, std::vector<std::string>& lines) {
  using format::Statistic;
  if (table.summary.statistics[Statistic::folds] == 0) return;
  const FoldedAllocations folded = count_folded(report, table.view.memory_kind);
  if (folded.all != 0) {
    const bool keeps_sites = folded.without_site == 0 && folded.without_module == 0;
    lines.push_back(
        fmt::format("stacks that held nothing were folded, with {} of the {}: they start with (folded), and {} exact; "
                    "HEAPMON_MEMORY and HEAPMON_MAX_STACKS set how many stay whole",
                    human_count(folded.all), counted(table.summary.figures.allocations, "allocation"),
                    keeps_sites ? "the totals and sites stay" : "the totals stay"));
  }
  if (folded.without_site != 0) {
    lines.push_back(fmt::format("folding cut off the site of {}, listed under the site (folded): raise HEAPMON_MEMORY",
                                counted(folded.without_site, "freed allocation")));
  }
  if (folded.without_module != 0) {
    lines.push_back(fmt::format("too many modules came and went to keep their names: (unloaded module) stands for {}",
                                counted(folded.without_module, "freed allocation")));
  }
  uint64_t raised = 0;
  for (const Process& process : report.profile.processes) {
    raised = std::max(raised, process.statistics[Statistic::memory_raised_bytes]);
  }
  if (raised != 0) {
    lines.push_back(fmt::format("HEAPMON_MEMORY was raised by {}, to keep the whole stack of every live block",
                                human_bytes(static_cast<int64_t>(raised))));
  }
}

}  // namespace heapmon
