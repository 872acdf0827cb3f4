#include "report/render/text_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "report/analysis/answers.h"
#include "report/analysis/caveats.h"
#include "report/analysis/grouping.h"
#include "report/model/stack_text.h"
#include "report/render/columns.h"
#include "report/render/text_grid.h"
#include "report/render/wording.h"
#include "report/support/text.h"
#include "report/symbols/names.h"

namespace heapmon {
namespace {

constexpr size_t kFunctionWidth = 80;
constexpr size_t kTypeWidth = 64;

struct TextColumn {
  std::string heading;
  std::function<std::string(const TableRow&)> cell;
};
using TextColumns = std::vector<TextColumn>;

bool any_row(const Table& table, const std::function<bool(const TableRow&)>& holds) {
  return std::ranges::any_of(table.rows, holds);
}

bool is_about_churn(const Table& table) { return table.view.sort == SortKey::allocations; }

TextColumns number_columns(const Table& table) {
  const auto bytes = [](int64_t Figures::*field, float Figures::*variance) {
    return [=](const TableRow& row) { return bytes_with_error(row.figures.*field, row.figures.*variance); };
  };
  TextColumns columns{
      {table.view.by == GroupBy::process ? "PEAK" : "AT PEAK", bytes(&Figures::bytes_at_peak, &Figures::peak_variance)},
      {"LIVE", bytes(&Figures::live_bytes, &Figures::live_variance)},
      {"IN ALL", bytes(&Figures::total_bytes, &Figures::total_variance)},
      {table.view.memory_kind == MemoryKind::mappings ? "MAPPINGS" : "ALLOCATIONS",
       [](const TableRow& row) { return human_count(row.figures.allocations); }}};
  if (table.summary.leaks_scanned && table.view.memory_kind == MemoryKind::heap) {
    columns.push_back({"LEAKED", [](const TableRow& row) { return human_bytes(row.figures.leaked_bytes); }});
  }
  if (any_row(table, [](const TableRow& row) { return row.growth_bytes_per_second >= 1; })) {
    columns.push_back({"GROWTH", [](const TableRow& row) {
                         const int64_t growth = std::llround(row.growth_bytes_per_second);
                         return growth == 0 ? "" : human_bytes(growth) + "/s";
                       }});
  }
  const bool is_about_live = table.view.sort == SortKey::live || table.view.sort == SortKey::growth;
  if (is_about_live && any_row(table, [](const TableRow& row) { return row.mean_age_seconds.has_value(); })) {
    columns.push_back(
        {"AGE", [](const TableRow& row) { return row.mean_age_seconds ? human_seconds(*row.mean_age_seconds) : ""; }});
  }
  if (is_about_churn(table)) {
    columns.push_back(
        {"TEMPORARY", [](const TableRow& row) { return human_count(row.figures.temporary_allocations); }});
    columns.push_back({"LIFETIME", [](const TableRow& row) { return lifetime_text(row.figures); }});
    columns.push_back({"IN ALLOCATOR", [](const TableRow& row) {
                         const auto nanoseconds = static_cast<double>(row.figures.allocator_ns);
                         return nanoseconds > 0 ? human_seconds(nanoseconds / 1e9) : "";
                       }});
  }
  if (table.view.by == GroupBy::thread) {
    columns.push_back(
        {"THREADS", [](const TableRow& row) { return row.threads == 0 ? "" : human_count(row.threads); }});
  }
  return columns;
}

TextColumns scope_number_columns(const Profile& profile, const ScopeOfRow& scope_of) {
  const auto of_scope = [scope_of](auto text_of) {
    return [=](const TableRow& row) { return row.index == 0 && !row.is_other ? "" : text_of(scope_of(row)); };
  };
  const double run = observed_seconds(profile);
  return {{"TIME",
           of_scope([](const Scope& scope) { return human_seconds(static_cast<double>(scope.nanoseconds) / 1e9); })},
          {"SHARE", of_scope([run](const Scope& scope) {
             return run > 0 ? fmt::format("{:.1f}%", static_cast<double>(scope.nanoseconds) / 1e7 / run) : "";
           })},
          {"CALLS", of_scope([](const Scope& scope) { return human_count(static_cast<int64_t>(scope.calls)); })}};
}

TextColumns name_columns(const Profile& profile, const Table& table) {
  const auto name = [](const TableRow& row) {
    return row.name.empty() ? "(unknown)" : symbols::abbreviated(row.name, kFunctionWidth);
  };
  const auto place = [&profile](const TableRow& row) {
    return row.site != nullptr ? place_of(profile, *row.site, kFunctionWidth) : "";
  };
  const auto where = [&profile](const TableRow& row) {
    return row.is_other ? row.name : place_of(profile, row, kFunctionWidth);
  };
  const auto start = [&profile](const TableRow& row) {
    return symbols::abbreviated(start_function_of(profile, row), kFunctionWidth);
  };
  const auto of_process = [&profile](auto text_of) {
    return [&profile, text_of](const TableRow& row) {
      return row.is_other ? "" : std::string(text_of(profile.processes[row.index]));
    };
  };
  switch (table.view.by) {
    case GroupBy::site:
    case GroupBy::stack:
      return {{"WHERE", where}};
    case GroupBy::function:
      return {{"FUNCTION", name}};
    case GroupBy::module:
      return {{"MODULE", name}};
    case GroupBy::type:
      return {{"TYPE", name}, {"LANGUAGE", [](const TableRow& row) {
                                 return row.is_other ? "" : std::string(name_of(row.site->language));
                               }}};
    case GroupBy::language:
      return {{"LANGUAGE", name}};
    case GroupBy::thread:
      return {{"THREAD", name}, {"RUNS", start}, {"CREATED AT", place}};
    case GroupBy::process:
      return {{"PROCESS",
               [&profile](const TableRow& row) {
                 return row.is_other ? row.name : label_of(profile.processes[row.index]);
               }},
              {"HOST", of_process([](const Process& process) { return process.host; })},
              {"ENDING", of_process([](const Process& process) { return name_of(process.ending); })},
              {"COMMAND", of_process([](const Process& process) { return shortened(process.command, 60); })}};
    default:
      return {{"SCOPE", name}};
  }
}

std::vector<std::string> grid_lines(const Report& report, const Table& table, const ScopeOfRow& scope_of) {
  TextColumns columns = scope_of ? scope_number_columns(report.profile, scope_of) : TextColumns{};
  std::ranges::move(number_columns(table), std::back_inserter(columns));
  TextGrid grid(columns.size());
  if (table.view.memory_kind == MemoryKind::mappings && table.view.by < GroupBy::thread) {
    columns.push_back(
        {"BACKING", [](const TableRow& row) { return row.is_other ? "" : std::string(mapping_name(row.kind)); }});
  }
  if (is_about_churn(table) && any_row(table, [](const TableRow& row) { return !row.sizes.empty(); })) {
    columns.push_back({"SIZES", sizes_text});
  }
  std::ranges::move(name_columns(report.profile, table), std::back_inserter(columns));
  if (any_row(table, [](const TableRow& row) { return !row.type.empty(); })) {
    columns.push_back({"TYPE", [](const TableRow& row) { return brief_type(row.type, kTypeWidth); }});
  }
  columns.push_back({"", [](const TableRow& row) { return row.hint; }});
  std::vector<std::string> cells(columns.size());
  std::ranges::transform(columns, cells.begin(), &TextColumn::heading);
  grid.add(cells);
  for (const TableRow& row : table.rows) {
    std::ranges::transform(columns, cells.begin(), [&](const TextColumn& column) { return column.cell(row); });
    grid.add(cells);
  }
  return grid.lines();
}

// Innermost first, as a debugger shows it.
void write_frames(const Profile& profile, NodeId node, std::vector<std::string>& known, Output& out) {
  for (; node != 0; node = profile.nodes[node].parent) {
    std::string& lines = known[profile.nodes[node].address];
    if (lines.empty()) {
      const std::vector<std::string> frames = frame_texts(profile, profile.addresses[profile.nodes[node].address]);
      for (const std::string& frame : frames) {
        lines += fmt::format("        {}{}\n", terminal_safe(frame), &frame != &frames.back() ? " [inlined]" : "");
      }
    }
    out << lines;
  }
}

void write_calls(const Scope& scope, Output& out) {
  for (size_t call = 0; call < scope.by_call.size(); ++call) {
    const format::CallCounts& counts = scope.by_call[call];
    if (counts.calls == 0) continue;
    out << fmt::format("        {:<8} {:>16} {:>8} {:>10}", format::kCallNames[call],
                       counted(static_cast<int64_t>(counts.calls), "call"),
                       human_seconds(static_cast<double>(counts.nanoseconds) / 1e9),
                       human_bytes(static_cast<int64_t>(counts.bytes)));
    if (scope.calls != 0) {
      out << fmt::format("  {:.2f} per scope call",
                         static_cast<double>(counts.calls) / static_cast<double>(scope.calls));
    }
    out << '\n';
  }
}

void write_rows(const Report& report, const Table& table, Output& out) {
  const ScopeOfRow scope_of = table.view.by == GroupBy::scope ? scopes_of(report.profile, table) : ScopeOfRow{};
  const std::vector<std::string> lines = grid_lines(report, table, scope_of);
  const bool has_colour = out.wants_colour();
  out << '\n' << (has_colour ? "\x1b[1m" : "") << lines[0] << (has_colour ? "\x1b[0m\n" : "\n");
  std::vector<std::string> known_frames(report.profile.addresses.size());
  for (size_t i = 0; i < table.rows.size(); ++i) {
    out << lines[i + 1] << '\n';
    if (table.view.by == GroupBy::stack) write_frames(report.profile, table.rows[i].node, known_frames, out);
    if (scope_of) write_calls(scope_of(table.rows[i]), out);
  }
  if (table.beyond_top != 0) {
    out << fmt::format("  (other) holds {} beyond the top {}; --top 0 lists them\n",
                       counted(static_cast<int64_t>(table.beyond_top), "row"), table.view.top);
  }
  if (table.under_threshold != 0) {
    out << fmt::format("  (other) holds {} under {}; --threshold 0 lists them\n",
                       counted(static_cast<int64_t>(table.under_threshold), "row"),
                       human_bytes(static_cast<int64_t>(table.view.threshold_bytes)));
  }
}

}  // namespace

void render_text(const Report& report, Output& out) {
  const Table table = make_table(report, report.view);
  out << terminal_safe(headline(report, table)) << "\n  ";
  if (table.view.memory_kind != MemoryKind::heap)
    out << kMemoryKindNames[static_cast<size_t>(table.view.memory_kind)] << ": ";
  out << totals_line(report, table) << '\n';
  if (report.profile.processes.size() > 1 && table.view.by != GroupBy::process) {
    out << "  AT PEAK is of that one process; the other columns are sums over all\n";
  }
  for (const std::string& caveat : caveats(report, table)) out << "  " << terminal_safe(caveat) << '\n';
  if (!table.rows.empty()) write_rows(report, table, out);
  if (table.view.by == GroupBy::scope && report.profile.scopes.size() == 1) {
    out << "  the program never called heapmon_scope_begin(); --sort allocations shows each site's time in the "
           "allocator\n";
  }
  for (const std::string& line : answer_sections(report, table)) out << terminal_safe(line) << '\n';
}

}  // namespace heapmon
