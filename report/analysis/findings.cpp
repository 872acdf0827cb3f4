#include "report/analysis/findings.h"

#include <algorithm>
#include <tuple>

#include "report/analysis/growth.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

// Calls `visit(finding, members)` for each site that has a row that `selects`, with all its rows that `belongs`.
template <typename Belongs, typename Selects, typename Visit>
void for_each_site(const Report& report, Belongs belongs, Selects selects, Visit visit) {
  const auto& rows = report.profile.rows;
  const auto site_of = [&](RowId row) { return report.sites.of_node[rows[row].node]; };
  std::vector<bool> is_selected(report.sites.all.size());
  for (RowId row = 0; row < rows.size(); ++row) {
    if (belongs(rows[row]) && selects(rows[row])) is_selected[site_of(row)] = true;
  }
  std::vector<std::vector<RowId>> members(report.sites.all.size());
  for (RowId row = 0; row < rows.size(); ++row) {
    if (belongs(rows[row]) && is_selected[site_of(row)]) members[site_of(row)].push_back(row);
  }
  for (SiteIndex site = 0; site < members.size(); ++site) {
    if (members[site].empty()) continue;
    SiteFinding finding{&report.sites.all[site], {}};
    for (const RowId row : members[site]) finding.figures += rows[row].figures;
    visit(finding, members[site]);
  }
}

template <typename Key>
void sort_largest_first(std::vector<SiteFinding>& findings, Key key) {
  std::ranges::sort(findings, [&](const SiteFinding& left, const SiteFinding& right) {
    return std::tuple(key(right), std::string_view(left.site->id)) <
           std::tuple(key(left), std::string_view(right.site->id));
  });
}

}  // namespace

std::string short_place_of(const Report& report, const Site& site) {
  std::string function = shortened(site.function, 60);
  if (site.file == 0) return function;
  return std::string(base_name(report.profile.strings[site.file])) + ':' + std::to_string(site.line) + ' ' + function;
}

Findings find_findings(const Report& report, MemoryKind memory_kind) {
  Findings found;
  const Profile& profile = report.profile;
  for_each_site(
      report, [&](const Row& row) { return format::memory_kind_of(row.kind) == memory_kind; },
      [](const Row& row) { return row.figures.live_allocations > 0; },
      [&](SiteFinding& finding, std::span<const RowId> members) {
        finding.growth_bytes_per_second = growth_bytes_per_second(profile, members);
        if (is_notable_growth(profile, finding.growth_bytes_per_second)) found.growing.push_back(finding);
        if (finding.figures.leaked_allocations == 0) return;
        found.leaks.push_back(finding);
        found.leaked += finding.figures;
      });
  for_each_site(
      report, [](const Row& row) { return row.kind == Kind::anonymous_mapping; },
      [](const Row& row) { return row.figures.bytes_at_peak > 0; },
      [&](const SiteFinding& finding, std::span<const RowId> /*members*/) {
        found.mappings.push_back(finding);
        found.mapped += finding.figures;
      });
  for (RowId row = 0; row < report.keepers.size(); ++row) {
    if (report.keepers[row] != Keeper::program) found.kept_by_runtimes += profile.rows[row].figures;
  }
  sort_largest_first(found.leaks, [](const SiteFinding& leak) {
    const Figures& figures = leak.figures;
    return std::pair(wrapping_difference(figures.leaked_bytes, figures.indirectly_leaked_bytes), figures.leaked_bytes);
  });
  sort_largest_first(found.growing, [](const SiteFinding& site) { return site.growth_bytes_per_second; });
  sort_largest_first(found.mappings, [](const SiteFinding& site) { return site.figures.bytes_at_peak; });
  return found;
}

}  // namespace heapmon
