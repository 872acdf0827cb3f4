#include <algorithm>

#include "report/render/html.h"
#include "report/render/html/page_data.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

using page::Json;

// Unchanged sites are in no row. With `(other)` they add nothing to it.
page::SiteOfRow sites_of_rows(const Diff& diff, const DiffSide& side, const TableRow* DiffRow::*own) {
  page::SiteOfRow site_of_row(side.report->profile.rows.size(), page::kNotShown);
  if (diff.cut_rows != 0) {
    for (const RowId member : side.table.members) site_of_row[member] = diff.rows.size() - 1;
  }
  for (size_t index = 0; index < diff.rows.size(); ++index) {
    if (diff.rows[index].*own == nullptr) continue;
    for (const RowId member : (diff.rows[index].*own)->members) site_of_row[member] = index;
  }
  return site_of_row;
}

Json sites_of(const Diff& diff) {
  Json sites = Json::object();
  for (const DiffRow& row : diff.rows) {
    Json site = page::measures_of(row.change, diff.leaks_scanned);
    site.update(page::place_of(diff.report_of(row).profile, row.is_other() ? nullptr : row.latest().site));
    if (row.is_other()) site["function"] = kOtherName;
    site["is_other"] = row.is_other();
    site["type"] = row.is_other() ? "" : row.latest().type;
    site["change"] = row.before != nullptr && row.after != nullptr ? "" : row.status();
    site["before"] = page::measures_of(row.before != nullptr ? row.before->figures : Figures{}, diff.leaks_scanned);
    page::append_row(sites, std::move(site));
  }
  return sites;
}

Json types_of(const Diff& diff) {
  Json types = Json::object();
  const auto is_typed = [](const Row& row) { return row.type != 0; };
  if (std::ranges::none_of(diff.before.report->profile.rows, is_typed) &&
      std::ranges::none_of(diff.after.report->profile.rows, is_typed)) {
    return types;
  }
  const Diff by_type =
      make_diff(*diff.before.report, *diff.after.report, {.by = GroupBy::type, .memory_kind = diff.view.memory_kind});
  for (const DiffRow& row : by_type.rows) {
    Json type = page::measures_of(row.change, diff.leaks_scanned);
    type["name"] = row.latest().name;
    page::append_row(types, std::move(type));
  }
  return types;
}

void render_by_site(const Diff& diff, Output& out) {
  const Report& before = *diff.before.report;
  const Report& after = *diff.after.report;
  const page::SiteOfRow sites_before = sites_of_rows(diff, diff.before, &DiffRow::before);
  const page::SiteOfRow sites_after = sites_of_rows(diff, diff.after, &DiffRow::after);
  Json data{{"title", diff.before.label + " → " + diff.after.label},
            {"lead", "What changed: every figure is after minus before."},
            {"summary", page::summary_of(after, diff.after.table)},
            {"before", page::summary_of(before, diff.before.table)},
            {"caveats", diff.caveats},
            {"timelines", Json::array()}};
  if (!diff.leaks_scanned) data["summary"]["leaked_bytes"] = nullptr;
  data["tables"]["findings"] = page::table_of(page::findings_of(diff));
  data["tables"]["sites"] = sites_of(diff);
  data["tables"]["types"] = types_of(diff);
  if (diff.view.memory_kind == MemoryKind::heap) {
    data["timelines"].push_back(page::timeline_of(before.profile, sites_before, "Before: " + diff.before.label));
    data["timelines"].push_back(page::timeline_of(after.profile, sites_after, "After: " + diff.after.label));
  }
  page::StackCollector stacks(page::StackCollector::Match::by_function);
  stacks.add(after, sites_after);
  stacks.add(before, sites_before, page::StackCollector::Sign::minus);
  page::write_page(std::move(data), diff.view, stacks.take(), out);
}

}  // namespace

void render_html_diff(const Diff& diff, Output& out) {
  if (diff.view.by == GroupBy::site) return render_by_site(diff, out);
  View by_site = diff.view;
  by_site.by = GroupBy::site;
  render_by_site(make_diff(*diff.before.report, *diff.after.report, by_site), out);
}

}  // namespace heapmon
