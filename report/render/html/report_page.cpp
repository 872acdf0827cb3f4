#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "report/analysis/caveats.h"
#include "report/analysis/grouping.h"
#include "report/analysis/resident.h"
#include "report/render/html.h"
#include "report/render/html/page_data.h"
#include "report/render/wording.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

using page::Json;

std::string surroundings(const Process& process) {
  const auto started = static_cast<std::time_t>(process.start_realtime_ns / 1'000'000'000);
  std::tm parts{};
  std::array<char, 32> when{};
  const size_t length = gmtime_r(&started, &parts) == nullptr ? 0 : strftime(when.data(), when.size(), "%F %R", &parts);
  return fmt::format("Started {} UTC on {}, with the {} allocator", std::string_view(when.data(), length), process.host,
                     process.allocator);
}

Json mean_or_null(int64_t sum_ms, int64_t blocks) {
  return blocks > 0 ? Json(static_cast<double>(sum_ms) / 1000 / static_cast<double>(blocks)) : Json();
}

Json sites_of(const Report& report, const Table& table) {
  Json sites = Json::object();
  for (const TableRow& row : table.rows) {
    const Figures& figures = row.figures;
    Json site = page::measures_of(figures, table.summary.leaks_scanned);
    site.update(page::place_of(report.profile, row.site));
    if (row.is_other) site["function"] = kOtherName;
    site["type"] = row.type;
    site["hint"] = row.hint;
    site["growth_bytes_per_second"] = std::llround(row.growth_bytes_per_second);
    site["reallocations"] = figures.reallocations;
    site["mean_age_seconds"] = mean_or_null(figures.live_age_ms, figures.live_allocations);
    site["mean_lifetime_seconds"] = mean_or_null(figures.lifetime_ms, figures.frees());
    site["allocator_seconds"] = static_cast<double>(figures.allocator_ns) / 1e9;
    site["total_bytes_error"] = margin_of_error(figures.total_variance);
    Json& sizes = site["sizes"] = Json::array();
    for (const SizeBucket& size : row.sizes) sizes.push_back({size.smallest, size.largest, size.allocations});
    page::append_row(sites, std::move(site));
  }
  return sites;
}

// `describe(row, cells)` adds what is particular to the grouping.
template <typename Describe>
Json groups_of(const Report& report, GroupBy by, Describe describe) {
  const Table table = make_table(report, {.by = by, .memory_kind = report.view.memory_kind});
  Json groups = Json::object();
  for (const TableRow& row : table.rows) {
    Json cells = page::measures_of(row.figures, table.summary.leaks_scanned);
    cells["name"] = row.name;
    describe(row, cells);
    page::append_row(groups, std::move(cells));
  }
  return groups;
}

void add_groups(const Report& report, Json& tables) {
  const Profile& profile = report.profile;
  if (std::ranges::any_of(profile.rows, [](const Row& row) { return row.type != 0; })) {
    tables["types"] = groups_of(report, GroupBy::type, [](const TableRow& row, Json& cells) {
      cells["language"] = name_of(row.site->language);
    });
  }
  tables["processes"] = groups_of(report, GroupBy::process, [&](const TableRow& row, Json& cells) {
    const Process& process = profile.processes[row.index];
    cells["name"] = label_of(process);
    cells["host"] = process.host;
    cells["outcome"] = how_it_ended(process) + " after " + human_seconds(static_cast<double>(process.end_ms) / 1000);
    cells["peak_bytes"] = process.of(report.view.memory_kind).peak_bytes;
  });
  tables["threads"] = groups_of(report, GroupBy::thread, [&](const TableRow& row, Json& cells) {
    cells.update(page::place_of(profile, row.site));
    cells["threads"] = row.threads;
  });
  if (profile.scopes.size() > 1) {
    tables["scopes"] = groups_of(report, GroupBy::scope, [&](const TableRow& row, Json& cells) {
      cells["calls"] = profile.scopes[row.index].calls;
      cells["seconds"] = static_cast<double>(profile.scopes[row.index].nanoseconds) / 1e9;
    });
  }
  for (const ResidentPart& part : resident_parts(profile.processes[profile.peak_process].resident)) {
    if (part.bytes != 0) page::append_row(tables["resident"], {{"name", part.label}, {"bytes", part.bytes}});
  }
}

page::SiteOfRow sites_of_rows(const Report& report, const Table& sites) {
  const std::vector<Row>& rows = report.profile.rows;
  page::SiteOfRow site_of_row(rows.size(), page::kNotShown);
  for (size_t index = 0; index < sites.rows.size(); ++index) {
    for (const RowId member : sites.rows[index].members) site_of_row[member] = index;
  }
  return site_of_row;
}

}  // namespace

void render_html(const Report& report, Output& out) {
  const Profile& profile = report.profile;
  const Process& largest = profile.processes[profile.peak_process];
  const bool is_merged = profile.processes.size() > 1;
  View view = report.view;
  view.by = GroupBy::site;
  const Table sites = make_table(report, view);
  const page::SiteOfRow site_of_row = sites_of_rows(report, sites);

  Json data{
      {"title", is_merged ? counted(process_count(profile.processes), "process", "processes") : label_of(largest)},
      {"heading", headline(report, sites)},
      {"lead", is_merged ? "" : surroundings(largest)},
      {"command", is_merged ? "" : largest.command},
      {"summary", page::summary_of(report, sites)},
      {"caveats", caveats(report, sites)},
      {"timelines", Json::array()}};
  data["tables"]["findings"] = page::table_of(page::findings_of(report, sites));
  data["tables"]["sites"] = sites_of(report, sites);
  add_groups(report, data["tables"]);
  if (view.memory_kind == MemoryKind::heap) {
    const std::string label = is_merged ? label_of(largest) + ", the process with the largest peak" : "";
    data["timelines"].push_back(page::timeline_of(profile, site_of_row, label));
  }
  page::StackCollector stacks(page::StackCollector::Match::by_line);
  stacks.add(report, site_of_row);
  page::write_page(std::move(data), view, stacks.take(), out);
}

}  // namespace heapmon
