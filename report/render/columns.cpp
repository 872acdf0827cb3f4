#include "report/render/columns.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <memory>
#include <string>

#include "report/analysis/resident.h"
#include "report/model/stack_text.h"
#include "report/symbols/frame_flags.h"

namespace heapmon {
namespace {

using Columns = std::vector<Column>;

double seconds_of_ns(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }
double seconds_of_ms(uint64_t milliseconds) { return static_cast<double>(milliseconds) / 1e3; }

Column figure(std::string_view name, int64_t Figures::*field) {
  return {name, [field](const TableRow& row) -> Cell { return row.figures.*field; }};
}

Column name_column(std::string_view name) {
  return {name, [](const TableRow& row) -> Cell { return row.name; }};
}

// Empty in a row without a site.
template <typename CellOf>
Column site_column(std::string_view name, CellOf cell_of) {
  return {name, [cell_of](const TableRow& row) { return row.site != nullptr ? Cell(cell_of(*row.site)) : Cell(); }};
}

Column site_id_column() {
  return site_column("site", [](const Site& site) { return std::string_view(site.id); });
}

Column function_column() {
  return {"function", [](const TableRow& row) -> Cell {
            if (row.is_other) return kOtherName;
            return row.site != nullptr ? Cell(row.site->function) : Cell();
          }};
}

Column file_column(const Profile& profile) {
  return site_column("file", [&profile](const Site& site) { return profile.strings[site.file]; });
}

Column module_column(const Profile& profile) {
  return site_column("module", [&profile](const Site& site) { return profile.strings[site.module]; });
}

Columns place_columns(const Profile& profile) {
  return {site_id_column(), function_column(), file_column(profile),
          site_column("line", [](const Site& site) { return site.line != 0 ? Cell(int64_t{site.line}) : Cell(); }),
          module_column(profile)};
}

void append(Columns& columns, const Columns& more) { columns.insert(columns.end(), more.begin(), more.end()); }

StringId outermost_own_function(const Profile& profile, AddressId id) {
  const Address& address = profile.addresses[id];
  StringId function = 0;
  if (symbols::is_runtime(profile, profile.modules[address.module])) return function;
  for (const Frame& frame : profile.frames_of(address)) {
    if ((frame.flags & symbols::kFrameIsStandard) == 0) function = frame.function;
  }
  return function;
}

Columns thread_columns(const Profile& profile) {
  Columns columns{
      name_column("thread"),
      {"threads", [](const TableRow& row) { return row.threads != 0 ? Cell(int64_t{row.threads}) : Cell(); }},
      {"tid",
       [&profile](const TableRow& row) {
         return row.threads == 1 ? Cell(int64_t{profile.threads[row.index].first_tid}) : Cell();
       }},
      {"start_function", [&profile](const TableRow& row) -> Cell { return start_function_of(profile, row); }}};
  append(columns, place_columns(profile));
  return columns;
}

Columns process_columns(const Profile& profile, MemoryKind memory_kind) {
  const auto of_process = [&profile](std::string_view name, auto cell_of) -> Column {
    return {name, [&profile, cell_of](const TableRow& row) {
              return row.is_other ? Cell() : Cell(cell_of(profile.processes[row.index]));
            }};
  };
  Columns columns{name_column("process"),
                  of_process("pid", [](const Process& process) { return int64_t{process.pid}; }),
                  of_process("parent_pid", [](const Process& process) { return int64_t{process.parent_pid}; }),
                  of_process("host", [](const Process& process) { return std::string_view(process.host); }),
                  of_process("command", [](const Process& process) { return std::string_view(process.command); }),
                  of_process("ending", [](const Process& process) { return name_of(process.ending); }),
                  of_process("seconds", [](const Process& process) { return seconds_of_ms(process.end_ms); }),
                  {"peak_bytes", [&profile, memory_kind](const TableRow& row) -> Cell {
                     return profile.processes[row.index].of(memory_kind).peak_bytes;
                   }}};
  if (memory_kind != MemoryKind::heap) return columns;
  columns.push_back(of_process("resident_bytes", [](const Process& process) {
    return process.resident.total != 0 ? Cell(static_cast<int64_t>(process.resident.total)) : Cell();
  }));
  for (size_t part = 0; part < kResidentKeys.size(); ++part) {
    columns.push_back(of_process(kResidentKeys[part], [part](const Process& process) {
      const std::vector<ResidentPart> parts = resident_parts(process.resident);
      return parts.empty() ? Cell() : Cell(parts[part].bytes);
    }));
  }
  return columns;
}

Columns identity_columns(const Report& report, const Table& table) {
  const Profile& profile = report.profile;
  switch (table.view.by) {
    case GroupBy::site:
      return place_columns(profile);
    case GroupBy::stack:
      return {site_id_column(), {"stack", [texts = std::make_shared<StackTexts>(profile)](const TableRow& row) -> Cell {
                                   return row.is_other ? kOtherName : texts->of_stack(row.node);
                                 }}};
    case GroupBy::function:
      return {function_column(), file_column(profile), module_column(profile)};
    case GroupBy::type:
      return {name_column("type"), site_column("language", [](const Site& site) { return name_of(site.language); })};
    case GroupBy::thread:
      return thread_columns(profile);
    case GroupBy::process:
      return process_columns(profile, table.view.memory_kind);
    case GroupBy::scope: {
      Columns columns{name_column("scope")};
      append(columns, scope_columns(scopes_of(profile, table), observed_seconds(profile)));
      return columns;
    }
    default:
      return {name_column(kGroupNames[static_cast<size_t>(table.view.by)])};
  }
}

Column allocator_column() {
  return {"allocator_seconds",
          [](const TableRow& row) -> Cell { return static_cast<double>(row.figures.allocator_ns) / 1e9; }};
}

Column growth_column() {
  return {"growth_bytes_per_second",
          [](const TableRow& row) -> Cell { return std::round(row.growth_bytes_per_second * 10) / 10; }};
}

Column lifetime_column() {
  return {"mean_lifetime_seconds", [](const TableRow& row) {
            const int64_t frees = row.figures.frees();
            return frees > 0 ? Cell(seconds_of_ms(row.figures.lifetime_ms) / static_cast<double>(frees)) : Cell();
          }};
}

// The sizes are written as 16-31:200 32-63:7, with the allocations after each range of bytes.
Columns habit_columns() {
  return {{"mean_age_seconds",
           [](const TableRow& row) { return row.mean_age_seconds ? Cell(*row.mean_age_seconds) : Cell(); }},
          {"growth_steps", [](const TableRow& row) -> Cell { return row.growth_steps; }},
          {"copied_bytes", [](const TableRow& row) -> Cell { return row.copied_bytes; }},
          {"size_distribution", [text = std::make_shared<std::string>()](const TableRow& row) -> Cell {
             text->clear();
             for (const SizeBucket& bucket : row.sizes) {
               *text += fmt::format("{}{}-{}:{}", text->empty() ? "" : " ", bucket.smallest, bucket.largest,
                                    bucket.allocations);
             }
             return std::string_view(*text);
           }}};
}

Columns counting_columns() {
  return {figure("allocations", &Figures::allocations), figure("total_bytes", &Figures::total_bytes),
          figure("live_allocations", &Figures::live_allocations), figure("live_bytes", &Figures::live_bytes)};
}

Columns leak_columns(const Summary& summary) {
  Columns columns{figure("leaked_allocations", &Figures::leaked_allocations),
                  figure("leaked_bytes", &Figures::leaked_bytes)};
  if (!summary.leaks_scanned) {
    for (Column& column : columns) column.cell = [](const TableRow&) { return Cell(); };
  }
  return columns;
}

// CSV has no comments, so these columns are how it says that its figures are estimates.
Columns estimate_columns(const Table& table, bool has_peak) {
  if (table.summary.sample_bytes == 0 || table.view.memory_kind != MemoryKind::heap) return {};
  const auto error = [](std::string_view name, float Figures::*variance) -> Column {
    return {name, [variance](const TableRow& row) -> Cell { return margin_of_error(row.figures.*variance); }};
  };
  const auto sample_bytes = static_cast<int64_t>(table.summary.sample_bytes);
  Columns columns{{"estimated", [](const TableRow&) -> Cell { return int64_t{1}; }},
                  {"sample_bytes", [sample_bytes](const TableRow&) -> Cell { return sample_bytes; }},
                  error("total_bytes_error", &Figures::total_variance),
                  error("live_bytes_error", &Figures::live_variance)};
  if (has_peak) columns.push_back(error("bytes_at_peak_error", &Figures::peak_variance));
  return columns;
}

}  // namespace

std::string_view mapping_name(Kind kind) { return kind == Kind::file_mapping ? "file" : "anonymous"; }

std::string_view start_function_of(const Profile& profile, const TableRow& thread) {
  const AddressId start = profile.threads[thread.index].start;
  if (start == 0) return {};
  if (const StringId function = outermost_own_function(profile, start)) return profile.strings[function];
  // std::thread starts in its library, so the stacks have to tell.
  if (thread.members.empty()) return {};
  StringId outermost = 0;
  for (NodeId node = profile.rows[thread.members[0]].node; node != 0; node = profile.nodes[node].parent) {
    const AddressId address = profile.nodes[node].address;
    const Address& code = profile.addresses[address];
    if (code.mark != Mark::none) return {};
    const StringId function = outermost_own_function(profile, address);
    const bool is_unnamed = code.frame_count == 0 && !symbols::is_runtime(profile, profile.modules[code.module]);
    if (function != 0 || is_unnamed) outermost = function;
  }
  return profile.strings[outermost];
}

double observed_seconds(const Profile& profile) {
  double seconds = 0;
  for (const Process& process : profile.processes)
    seconds += seconds_of_ms(process.end_ms) - seconds_of_ms(process.cleared_ms);
  return seconds;
}

ScopeOfRow scopes_of(const Profile& profile, const Table& table) {
  std::vector<bool> is_listed(profile.scopes.size());
  for (const TableRow& row : table.rows) is_listed[row.index] = true;
  Scope other;
  for (size_t id = 1; id < profile.scopes.size(); ++id) {
    if (!is_listed[id]) other += profile.scopes[id];
  }
  return [&profile, other](const TableRow& row) { return row.is_other ? other : profile.scopes[row.index]; };
}

std::vector<Column> scope_columns(const ScopeOfRow& scope_of, double run_seconds) {
  Columns columns;
  const auto add = [&](std::string_view name, auto cell_of) {
    columns.push_back({name, [scope_of, cell_of](const TableRow& row) -> Cell { return cell_of(scope_of(row)); }});
  };
  add("calls", [](const Scope& scope) { return static_cast<int64_t>(scope.calls); });
  add("seconds", [](const Scope& scope) { return seconds_of_ns(scope.nanoseconds); });
  add("share", [run_seconds](const Scope& scope) {
    return run_seconds > 0 ? Cell(seconds_of_ns(scope.nanoseconds) / run_seconds) : Cell();
  });
  static const auto names = [] {
    std::array<std::array<std::string, 4>, format::kCallNames.size()> all;
    for (size_t call = 0; call < all.size(); ++call) {
      const std::string name = format::kCallNames[call];
      all[call] = {name + "_calls", name + "_seconds", name + "_bytes", name + "_calls_per_call"};
    }
    return all;
  }();
  for (size_t call = 0; call < names.size(); ++call) {
    add(names[call][0], [call](const Scope& scope) { return static_cast<int64_t>(scope.by_call[call].calls); });
    add(names[call][1], [call](const Scope& scope) { return seconds_of_ns(scope.by_call[call].nanoseconds); });
    add(names[call][2], [call](const Scope& scope) { return static_cast<int64_t>(scope.by_call[call].bytes); });
    add(names[call][3], [call](const Scope& scope) {
      return scope.calls == 0 ? Cell()
                              : Cell(static_cast<double>(scope.by_call[call].calls) / static_cast<double>(scope.calls));
    });
  }
  return columns;
}

std::vector<Column> columns_of(const Report& report, const Table& table) {
  const GroupBy by = table.view.by;
  Columns columns = identity_columns(report, table);
  if (table.view.memory_kind == MemoryKind::mappings && by < GroupBy::thread) {
    columns.push_back(
        {"mapping", [](const TableRow& row) { return row.is_other ? Cell() : Cell(mapping_name(row.kind)); }});
  }
  append(columns, counting_columns());
  append(columns, {figure("bytes_at_peak", &Figures::bytes_at_peak), figure("reallocations", &Figures::reallocations),
                   figure("realloc_old_bytes", &Figures::realloc_old_bytes)});
  const bool is_code = by == GroupBy::site || by == GroupBy::function;
  if (by != GroupBy::stack) columns.push_back(allocator_column());
  if (is_code || by == GroupBy::stack)
    columns.push_back({"type", [](const TableRow& row) -> Cell { return row.type; }});
  columns.push_back(figure("temporary_allocations", &Figures::temporary_allocations));
  if (by != GroupBy::stack) columns.push_back(lifetime_column());
  if (by != GroupBy::process && (by != GroupBy::stack || table.view.sort == SortKey::growth))
    columns.push_back(growth_column());
  append(columns, leak_columns(table.summary));
  if (is_code) columns.push_back({"hint", [](const TableRow& row) -> Cell { return row.hint; }});
  if (is_code) append(columns, habit_columns());
  if (by == GroupBy::site) {
    columns.push_back(site_column("via", [&report](const Site& site) { return report.profile.strings[site.via]; }));
  }
  append(columns, estimate_columns(table, true));
  return columns;
}

std::vector<Column> interval_columns(const Report& report, const Table& table) {
  Columns columns = place_columns(report.profile);
  append(columns, counting_columns());
  columns.push_back(allocator_column());
  append(columns, estimate_columns(table, false));
  return columns;
}

std::string plain_number(double value) {
  std::string text = fmt::format("{:.9f}", std::isfinite(value) ? value : 0.0);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text == "-0" ? "0" : text;
}

}  // namespace heapmon
