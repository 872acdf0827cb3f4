#include "report/render/diff_data.h"

#include <algorithm>

#include "report/render/csv.h"
#include "report/render/json.h"

namespace heapmon {
namespace {

// For the additive columns that are not among the Figures. `(other)`, if there is one, is last and gets the rest.
void subtract(int64_t TableRow::*column, const Diff& diff, Table& changes) {
  const auto change = [column](const TableRow* before, const TableRow* after) {
    return wrapping_difference(after != nullptr ? after->*column : 0, before != nullptr ? before->*column : 0);
  };
  int64_t rest = 0;
  for (const TableRow& row : diff.before.table.rows) rest = wrapping_difference(rest, row.*column);
  for (const TableRow& row : diff.after.table.rows) rest = wrapping_sum(rest, row.*column);
  for (TableRow& row : changes.rows) {
    row.*column = row.is_other ? rest : change(diff.rows[row.index].before, diff.rows[row.index].after);
    rest = wrapping_difference(rest, row.*column);
  }
}

// The differences in the shape of a report's table, so that its columns apply. A row's `index` is its DiffRow's.
Table table_of_changes(const Diff& diff) {
  const Summary& before = diff.before.table.summary;
  Table table;
  table.view = diff.view;
  Summary& summary = table.summary = diff.after.table.summary;
  summary.figures = diff.change;
  summary.peak_bytes = diff.peak_change;
  summary.leaks_scanned = diff.leaks_scanned;
  summary.sample_bytes = std::max(summary.sample_bytes, before.sample_bytes);
  summary.lost_events += before.lost_events;
  for (const DiffRow& change : diff.rows) {
    TableRow row;
    if (change.is_other()) {
      row.name = kOtherName;
      row.is_other = true;
    } else {
      row = change.latest();
    }
    row.index = table.rows.size();
    row.figures = change.change;
    row.growth_bytes_per_second = change.growth_bytes_per_second;
    row.sizes.clear();
    table.rows.push_back(std::move(row));
  }
  subtract(&TableRow::growth_steps, diff, table);
  subtract(&TableRow::copied_bytes, diff, table);
  return table;
}

std::vector<Column> columns_of_changes(const Diff& diff, const Table& changes) {
  // A row that is gone has its names in the other profile.
  const std::vector<Column> before = columns_of(*diff.before.report, changes);
  const std::vector<Column> after = columns_of(*diff.after.report, changes);
  std::vector<Column> columns;
  for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    const std::string_view name = after[i].name;
    if (name == "hint" || name == "size_distribution" || name.starts_with("mean_")) continue;
    columns.push_back({after[i].name, [&diff, if_gone = before[i].cell, usual = after[i].cell](const TableRow& row) {
                         return diff.rows[row.index].after == nullptr ? if_gone(row) : usual(row);
                       }});
  }
  columns.push_back({"status", [&diff](const TableRow& row) -> Cell { return diff.rows[row.index].status(); }});
  if (diff.view.by != GroupBy::site) return columns;
  columns.push_back({"before_site", [&diff](const TableRow& row) {
                       const TableRow* old = diff.rows[row.index].before;
                       return old == nullptr ? Cell() : Cell(old->site->id);
                     }});
  columns.push_back({"before_line", [&diff](const TableRow& row) {
                       const TableRow* old = diff.rows[row.index].before;
                       return old == nullptr || old->site->line == 0 ? Cell() : Cell(int64_t{old->site->line});
                     }});
  return columns;
}

}  // namespace

void render_csv_diff(const Diff& diff, Output& out) {
  const Table changes = table_of_changes(diff);
  const std::vector<Column> columns = columns_of_changes(diff, changes);
  write_csv_header(columns, out);
  write_csv_rows(columns, changes.rows, out);
}

void render_json_diff(const Diff& diff, Output& out) {
  const Table changes = table_of_changes(diff);
  write_json_summary(*diff.after.report, changes, out << "{\"version\":1,\n\"summary\":");
  write_json_summary(*diff.before.report, diff.before.table, out << ",\n\"before\":");
  write_json_summary(*diff.after.report, diff.after.table, out << ",\n\"after\":");
  out << ",\n\"caveats\":[";
  for (const std::string& caveat : diff.caveats)
    write_json_string(caveat, out << (&caveat == diff.caveats.data() ? "" : ","));
  write_json_rows(columns_of_changes(diff, changes), changes.rows, out << "],\n\"rows\":");
  write_json_statistics(changes.summary.statistics, out << ",\n\"statistics\":");
  out << "}\n";
}

}  // namespace heapmon
