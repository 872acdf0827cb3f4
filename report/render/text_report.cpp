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
#include "report/render/site_cells.h"
#include "report/render/text_grid.h"
#include "report/render/wording.h"
#include "report/support/text.h"
#include "report/symbols/names.h"

namespace heapmon {
namespace {

constexpr size_t kNameColumnWidth = 80;
constexpr size_t kPlaceColumnWidth = 100;
constexpr size_t kTypeWidth = 64;
constexpr int kFirstFigureTurn = 10;

struct FigureColumn {
  std::string heading;
  std::function<std::string(const TableRow&)> cell;
};
using FigureColumns = std::vector<FigureColumn>;

struct TextColumn {
  GridColumn layout;
  std::function<Abbreviable(const TableRow&)> cell;
};
using TextColumns = std::vector<TextColumn>;

TextColumn plain_column(GridColumn layout, std::function<std::string(const TableRow&)> cell) {
  return {std::move(layout), [cell = std::move(cell)](const TableRow& row) { return TextGrid::plain(cell(row)); }};
}

bool any_row(const Table& table, const std::function<bool(const TableRow&)>& holds) {
  return std::ranges::any_of(table.rows, holds);
}

bool is_about_churn(const Table& table) { return table.view.sort == SortKey::allocations; }

FigureColumns number_columns(const Table& table) {
  const auto bytes = [](int64_t Figures::*field, float Figures::*variance) {
    return [=](const TableRow& row) { return bytes_with_error(row.figures.*field, row.figures.*variance); };
  };
  FigureColumns columns{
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

FigureColumns scope_number_columns(const Profile& profile, const ScopeOfRow& scope_of) {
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

TextColumns name_columns(const Report& report, const Table& table) {
  const Profile& profile = report.profile;
  const auto names = [](std::string heading, int note_turn, auto name_of_row) -> TextColumn {
    return {{std::move(heading), false, 24, kNameColumnWidth, note_turn},
            [name_of_row](const TableRow& row) -> Abbreviable {
              return [name_of_row, &row](size_t width) { return name_of_row(row, width); };
            }};
  };
  const auto name = [](const TableRow& row, size_t width) {
    return row.name.empty() ? "(unknown)" : symbols::abbreviated(row.name, width);
  };
  const auto place = [&profile](const TableRow& row, size_t width) {
    return row.site != nullptr ? place_of(profile, *row.site, width) : "";
  };
  const auto start = [&profile](const TableRow& row, size_t width) {
    return symbols::abbreviated(start_function_of(profile, row), width);
  };
  const auto of_process = [&profile](auto text_of) {
    return [&profile, text_of](const TableRow& row, size_t /*width*/) {
      return row.is_other ? "" : std::string(text_of(profile.processes[row.index]));
    };
  };
  const auto via = [&report, by = table.view.by](const TableRow& row) {
    if (row.is_other) return via_cell("");
    return via_cell(report.profile.strings[by == GroupBy::stack ? report.sites.via_of_node[row.node] : row.site->via]);
  };
  switch (table.view.by) {
    case GroupBy::site:
    case GroupBy::stack:
      return {{where_column(kPlaceColumnWidth), [&profile](const TableRow& row) { return where_cell(profile, row); }},
              {via_column(), via}};
    case GroupBy::function:
      return {names("FUNCTION", 0, name)};
    case GroupBy::module:
      return {names("MODULE", 0, name)};
    case GroupBy::type:
      return {names("TYPE", 0, name), plain_column({.heading = "LANGUAGE", .note_turn = 4}, [](const TableRow& row) {
                return row.is_other ? "" : std::string(name_of(row.site->language));
              })};
    case GroupBy::language:
      return {names("LANGUAGE", 0, name)};
    case GroupBy::thread:
      return {names("THREAD", 0, name), names("RUNS", 5, start), names("CREATED AT", 4, place)};
    case GroupBy::process:
      return {names("PROCESS", 0,
                    [&profile](const TableRow& row, size_t /*width*/) {
                      return row.is_other ? row.name : label_of(profile.processes[row.index]);
                    }),
              names("HOST", 5, of_process([](const Process& process) { return process.host; })),
              names("ENDING", 6, of_process([](const Process& process) { return name_of(process.ending); })),
              names("COMMAND", 4, of_process([](const Process& process) { return shortened(process.command, 60); }))};
    default:
      return {names("SCOPE", 0, name)};
  }
}

// The last figures are the first to become notes, but the one that the rows are sorted by stays, as does the first.
TextColumns figure_columns(const Report& report, const Table& table, const ScopeOfRow& scope_of) {
  constexpr std::array kSortedBy{"IN ALL", "LIVE", "AT PEAK", "ALLOCATIONS", "GROWTH"};  // In the order of SortKey.
  FigureColumns figures = scope_of ? scope_number_columns(report.profile, scope_of) : FigureColumns{};
  std::ranges::move(number_columns(table), std::back_inserter(figures));
  TextColumns columns;
  for (FigureColumn& figure : figures) {
    const bool stays = columns.empty() || figure.heading == kSortedBy[static_cast<size_t>(table.view.sort)];
    const int turn = stays ? 0 : kFirstFigureTurn + static_cast<int>(figures.size() - columns.size());
    columns.push_back(
        plain_column({.heading = figure.heading, .is_number = true, .note_turn = turn}, std::move(figure.cell)));
  }
  return columns;
}

std::vector<std::string> grid_lines(const Report& report, const Table& table, const ScopeOfRow& scope_of,
                                    size_t width) {
  TextColumns columns = figure_columns(report, table, scope_of);
  if (table.view.memory_kind == MemoryKind::mappings && table.view.by < GroupBy::thread) {
    columns.push_back(plain_column({.heading = "BACKING", .note_turn = 5}, [](const TableRow& row) {
      return row.is_other ? "" : std::string(mapping_name(row.kind));
    }));
  }
  if (is_about_churn(table) && any_row(table, [](const TableRow& row) { return !row.sizes.empty(); })) {
    columns.push_back(plain_column({.heading = "SIZES", .note_turn = 4}, sizes_text));
  }
  std::ranges::move(name_columns(report, table), std::back_inserter(columns));
  if (any_row(table, [](const TableRow& row) { return !row.type.empty(); }))
    columns.push_back({type_column(kTypeWidth), type_cell});
  columns.push_back(plain_column(hint_column(), [](const TableRow& row) { return row.hint; }));

  std::vector<GridColumn> layouts(columns.size());
  std::ranges::transform(columns, layouts.begin(), &TextColumn::layout);
  TextGrid grid(std::move(layouts));
  for (const TableRow& row : table.rows) {
    std::vector<Abbreviable> cells(columns.size());
    std::ranges::transform(columns, cells.begin(), [&](const TextColumn& column) { return column.cell(row); });
    grid.add(std::move(cells));
  }
  return grid.lines(width);
}

// A frame that is too long loses its folders first, and then parts of its function's name.
std::string frame_line_in(size_t width, std::string_view frame, std::string_view ending) {
  constexpr size_t kIndent = 8;
  std::string whole = fmt::format("{:{}}{}{}", "", kIndent, terminal_safe(frame), ending);
  if (width == 0 || text_width(whole) <= width) return whole;
  const size_t bracket = std::min(frame.find(" ("), frame.size());
  const std::string place = bracket == frame.size() ? "" : fmt::format(" ({}", base_name(frame.substr(bracket + 2)));
  const auto text = [&](size_t name_width) {
    return fmt::format("{}{}{}", symbols::abbreviated(frame.substr(0, bracket), name_width), place, ending);
  };
  return std::string(kIndent, ' ') + fit_name(text, width - kIndent);
}

// Innermost first, as a debugger shows it.
void write_frames(const Profile& profile, NodeId node, std::vector<std::string>& known, size_t width, Output& out) {
  for (; node != 0; node = profile.nodes[node].parent) {
    std::string& lines = known[profile.nodes[node].address];
    if (lines.empty()) {
      const std::vector<std::string> frames = frame_texts(profile, profile.addresses[profile.nodes[node].address]);
      for (const std::string& frame : frames) {
        lines += frame_line_in(width, frame, &frame != &frames.back() ? " [inlined]" : "") + '\n';
      }
    }
    out << lines;
  }
}

void write_calls(const Scope& scope, Output& out) {
  for (size_t call = 0; call < scope.by_call.size(); ++call) {
    const format::CallCounts& counts = scope.by_call[call];
    if (counts.calls == 0) continue;
    std::string line = fmt::format("        {:<8} {:>16} {:>8} {:>10}", format::kCallNames[call],
                                   counted(static_cast<int64_t>(counts.calls), "call"),
                                   human_seconds(static_cast<double>(counts.nanoseconds) / 1e9),
                                   human_bytes(static_cast<int64_t>(counts.bytes)));
    if (scope.calls != 0) {
      line +=
          fmt::format("  {:.2f} per scope call", static_cast<double>(counts.calls) / static_cast<double>(scope.calls));
    }
    write_line(line, out);
  }
}

void write_rows(const Report& report, const Table& table, Output& out) {
  const ScopeOfRow scope_of = table.view.by == GroupBy::scope ? scopes_of(report.profile, table) : ScopeOfRow{};
  const size_t width = out.width();
  const std::vector<std::string> lines = grid_lines(report, table, scope_of, width);
  const bool has_colour = out.wants_colour();
  out << '\n' << (has_colour ? "\x1b[1m" : "") << lines[0] << (has_colour ? "\x1b[0m\n" : "\n");
  std::vector<std::string> known_frames(report.profile.addresses.size());
  for (size_t i = 0; i < table.rows.size(); ++i) {
    out << lines[i + 1] << '\n';
    if (table.view.by == GroupBy::stack) write_frames(report.profile, table.rows[i].node, known_frames, width, out);
    if (scope_of) write_calls(scope_of(table.rows[i]), out);
  }
  if (table.beyond_top != 0) {
    write_line(fmt::format("  (other) holds {} beyond the top {}; --top 0 lists them",
                           counted(static_cast<int64_t>(table.beyond_top), "row"), table.view.top),
               out);
  }
  if (table.under_threshold != 0) {
    write_line(fmt::format("  (other) holds {} under {}; --threshold 0 lists them",
                           counted(static_cast<int64_t>(table.under_threshold), "row"),
                           human_bytes(static_cast<int64_t>(table.view.threshold_bytes))),
               out);
  }
}

}  // namespace

void render_text(const Report& report, Output& out) {
  const Table table = make_table(report, report.view);
  write_line(headline(report, table), out);
  const std::string_view kind = kMemoryKindNames[static_cast<size_t>(table.view.memory_kind)];
  write_line(fmt::format("  {}{}", table.view.memory_kind == MemoryKind::heap ? "" : fmt::format("{}: ", kind),
                         totals_line(report, table)),
             out);
  if (report.profile.processes.size() > 1 && table.view.by != GroupBy::process) {
    write_line("  AT PEAK is of that one process; the other columns are sums over all", out);
  }
  for (const std::string& caveat : caveats(report, table)) write_line("  " + caveat, out);
  if (!table.rows.empty()) write_rows(report, table, out);
  if (table.view.by == GroupBy::scope && report.profile.scopes.size() == 1) {
    write_line(
        "  the program never called heapmon_scope_begin(); --sort allocations shows each site's time in the allocator",
        out);
  }
  for (const std::string& line : answer_sections(report, table)) write_line(line, out);
}

}  // namespace heapmon
