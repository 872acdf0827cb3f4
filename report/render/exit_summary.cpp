#include "report/render/exit_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>
#include <vector>

#include "report/analysis/caveats.h"
#include "report/analysis/grouping.h"
#include "report/model/unprofiled.h"
#include "report/render/site_cells.h"
#include "report/render/text_grid.h"
#include "report/render/wording.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

using Lines = std::vector<std::string>;
using Rows = std::vector<const TableRow*>;

constexpr size_t kMostLines = 15;
constexpr size_t kMostRows = 6;
constexpr size_t kFewestRows = 3;
constexpr size_t kMostChildren = 3;
constexpr int64_t kCopyingWorthAPlace = int64_t{1} << 20;

int64_t avoidable_copying(const TableRow* row) { return row->hint.empty() ? 0 : row->copied_bytes; }

// In the default order the peak and the churn take turns, since either may be what the user is after. The last place
// goes to advice that would save much copying.
Rows rows_to_show(const Table& table, size_t count) {
  Rows listed;
  for (const TableRow& row : table.rows) {
    if (!row.is_other) listed.push_back(&row);
  }
  count = std::min(count, listed.size());
  if (table.view.sort != SortKey::total) return {listed.data(), listed.data() + count};
  constexpr std::array kTurns{SortKey::peak, SortKey::total, SortKey::peak, SortKey::allocations};
  Rows shown;
  for (size_t turn = 0; shown.size() < count; ++turn) {
    auto best = std::ranges::max_element(listed, {}, avoidable_copying);
    if (turn + 1 < std::max(count, kFewestRows) || avoidable_copying(*best) < kCopyingWorthAPlace) {
      best = std::ranges::max_element(
          listed, {}, [&](const TableRow* row) { return sort_figure(row->figures, kTurns[turn % kTurns.size()]); });
    }
    shown.push_back(*best);
    listed.erase(best);
  }
  std::ranges::sort(shown, {}, [](const TableRow* row) { return std::tuple(-row->figures.bytes_at_peak, row); });
  return shown;
}

Lines child_lines(const Process& parent, std::span<const Process> children) {
  std::vector<const Process*> largest;
  for (const Process& child : children) largest.push_back(&child);
  std::ranges::sort(largest, {}, [](const Process* child) {
    return std::tuple(-child->of(MemoryKind::heap).peak_bytes, child->pid);
  });
  Lines lines;
  for (const Process* child : std::span(largest).first(std::min(largest.size(), kMostChildren))) {
    const MemoryTotals& totals = child->of(MemoryKind::heap);
    lines.push_back(fmt::format("{} {}{}: peak {}, {}, {} in all", child->pid == parent.pid ? "before exec," : "child",
                                label_of(*child), child->ending == Ending::running ? " (still running)" : "",
                                human_bytes(totals.peak_bytes), counted(totals.figures.allocations, "allocation"),
                                human_bytes(totals.figures.total_bytes)));
  }
  if (largest.size() > kMostChildren) {
    lines.back() +=
        fmt::format("; and {}", counted(std::ssize(largest) - std::ssize(lines), "smaller child", "smaller children"));
  }
  if (const std::string list = list_unprofiled(children); !list.empty()) {
    lines.push_back("started by those, and not profiled: " + list);
  }
  return lines;
}

// As it could be typed.
std::string setting_bytes(uint64_t bytes) {
  constexpr std::array kUnits{"", "KiB", "MiB", "GiB"};
  size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{}{}", bytes, kUnits[unit]);
}

std::string wrote_line(const Process& process, const Table& table, std::string_view path) {
  if (path.starts_with(process.start_folder + '/')) path.remove_prefix(process.start_folder.size() + 1);
  const int64_t listed = std::ranges::count(table.rows, false, &TableRow::is_other);
  std::string line = fmt::format("wrote {} ({}", path, counted(listed, "site"));
  if (table.beyond_top != 0) {
    line += fmt::format("; {} more beyond HEAPMON_TOP={}", human_count(static_cast<int64_t>(table.beyond_top)),
                        table.view.top);
  }
  if (table.under_threshold != 0) {
    line +=
        fmt::format("; {} more under HEAPMON_THRESHOLD={}", human_count(static_cast<int64_t>(table.under_threshold)),
                    setting_bytes(table.view.threshold_bytes));
  }
  return line + ')';
}

}  // namespace

std::vector<std::string> summary_site_lines(const Profile& profile, const Table& table, size_t count, size_t width) {
  const Rows rows = rows_to_show(table, count);
  if (rows.empty()) return {};
  const bool has_live = table.view.sort == SortKey::live || table.view.sort == SortKey::growth;
  const bool has_types = std::ranges::any_of(rows, [](const TableRow* row) { return !row->type.empty(); });
  const auto figure = [](std::string heading, int note_turn) {
    return GridColumn{.heading = std::move(heading), .is_number = true, .note_turn = note_turn};
  };
  TextGrid grid({figure("AT PEAK", 0), figure(has_live ? "LIVE" : "", 0), figure("IN ALL", 5), figure("ALLOCATIONS", 4),
                 where_column(64), via_column(), has_types ? type_column(40) : GridColumn{}, hint_column()});
  for (const TableRow* row : rows) {
    const Figures& figures = row->figures;
    grid.add({TextGrid::plain(bytes_with_error(figures.bytes_at_peak, figures.peak_variance)),
              TextGrid::plain(has_live ? bytes_with_error(figures.live_bytes, figures.live_variance) : ""),
              TextGrid::plain(bytes_with_error(figures.total_bytes, figures.total_variance)),
              TextGrid::plain(human_count(figures.allocations)), where_cell(profile, *row),
              via_cell(profile.strings[row->site->via]), type_cell(*row), TextGrid::plain(row->hint)});
  }
  return grid.lines(width);
}

std::string exit_summary(const Report& report, const Table& sites, std::span<const std::string> answers,
                         std::span<const Process> children, std::string_view csv_path, const Output& terminal) {
  const size_t width = terminal.width();
  const Process& process = report.profile.processes[0];
  // A small program has no site over the threshold, and its user still wants an answer.
  std::optional<Table> uncut;
  if (!sites.rows.empty() && sites.rows[0].is_other)
    uncut = make_table(report, {.sort = sites.view.sort, .top = sites.view.top});
  const Table& shown = uncut ? *uncut : sites;

  const bool has_figures = !is_blind(sites.summary);
  Lines notes = has_figures ? Lines(answers.begin(), answers.end()) : Lines{};
  for (const Lines& more : {child_lines(process, children), caveats(report, sites)}) {
    notes.insert(notes.end(), more.begin(), more.end());
  }
  if (has_figures && !csv_path.empty()) notes.push_back(wrote_line(process, sites, csv_path));

  std::string text = wrapped("heapmon: " + terminal_safe(headline(report, sites)), width) + '\n';
  if (terminal.wants_colour()) text = fmt::format("\x1b[1m{}\x1b[0m\n", text.substr(0, text.size() - 1));
  if (has_figures) {
    text += wrapped("  " + totals_line(report, sites), width) + '\n';
    const size_t room = kMostLines - std::min(kMostLines, notes.size() + 3);
    for (const std::string& line :
         summary_site_lines(report.profile, shown, std::clamp(room, kFewestRows, kMostRows), width)) {
      text.append(line).push_back('\n');
    }
  }
  for (const std::string& note : notes) text += wrapped("  " + terminal_safe(note), width) + '\n';
  return text;
}

}  // namespace heapmon
