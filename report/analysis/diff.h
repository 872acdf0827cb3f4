// What changed between two reports, which may come from different builds.
//
// Every figure is after minus before. Rows whose counts and bytes are all unchanged are left out; the rest, with the
// `(other)` row, sum to the change in the summary. A Diff refers to both Reports, which must outlive it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/load.h"
#include "report/model/table.h"

namespace heapmon {

struct DiffSide {
  const Report* report = nullptr;
  std::string label;  // "shop[4121]", "shop[4121] at 2.0 s" or "4 processes".
  Table table;        // Nothing is cut.
};

struct DiffRow {
  // In the sides' tables. `before` is null for a new row, `after` for one that is gone, and both for `(other)`.
  const TableRow* before = nullptr;
  const TableRow* after = nullptr;
  Figures change;
  double growth_bytes_per_second = 0;

  [[nodiscard]] bool is_other() const { return before == nullptr && after == nullptr; }
  [[nodiscard]] const TableRow& latest() const { return after != nullptr ? *after : *before; }  // Not of `(other)`.
  [[nodiscard]] std::string_view status() const;  // new, gone or changed; empty for `(other)`.
};

struct Diff {
  View view;
  DiffSide before, after;
  Figures change;
  int64_t peak_change = 0;
  bool leaks_scanned = false;  // On both sides; otherwise the leak figures are 0.
  std::vector<DiffRow> rows;   // The largest change first, up or down; `(other)` is last, if anything was cut.
  size_t unchanged_rows = 0;
  size_t cut_rows = 0;  // How many `(other)` holds.
  std::vector<std::string> caveats;

  // The report whose strings name this row.
  [[nodiscard]] const Report& report_of(const DiffRow& row) const {
    return row.after != nullptr ? *after.report : *before.report;
  }
};

// By site, function, module or type; any other grouping throws Error. The threshold applies to the largest change
// among a row's bytes.
Diff make_diff(const Report& before, const Report& after, const View& view);

// For loading the other side: it takes the globs that `report` has, or their sites would not match.
LoadOptions options_to_compare_with(const Report& report, LoadOptions options);

}  // namespace heapmon
