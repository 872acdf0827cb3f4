#include "report/render/json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <string>

#include "report/analysis/answers.h"
#include "report/analysis/caveats.h"
#include "report/analysis/coverage.h"
#include "report/analysis/grouping.h"
#include "report/analysis/resident.h"
#include "report/model/unprofiled.h"

namespace heapmon {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr int kJsonVersion = 1;

std::string dumped(const OrderedJson& value) {
  return value.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

OrderedJson figures_json(const Figures& figures, bool leaks_scanned) {
  return {{"allocations", figures.allocations},
          {"total_bytes", figures.total_bytes},
          {"live_allocations", figures.live_allocations},
          {"live_bytes", figures.live_bytes},
          {"bytes_at_peak", figures.bytes_at_peak},
          {"reallocations", figures.reallocations},
          {"realloc_old_bytes", figures.realloc_old_bytes},
          {"allocator_seconds", static_cast<double>(figures.allocator_ns) / 1e9},
          {"temporary_allocations", figures.temporary_allocations},
          {"leaked_allocations", leaks_scanned ? OrderedJson(figures.leaked_allocations) : OrderedJson()},
          {"leaked_bytes", leaks_scanned ? OrderedJson(figures.leaked_bytes) : OrderedJson()}};
}

OrderedJson summary_json(const Report& report, const Table& table) {
  const Summary& summary = table.summary;
  OrderedJson json = figures_json(summary.figures, summary.leaks_scanned);
  json["peak_bytes"] = summary.peak_bytes;
  json["peak_thread_error"] = summary.peak_error;
  json["sample_bytes"] = summary.sample_bytes;
  json["estimated"] = summary.sample_bytes != 0;
  json["total_bytes_error"] = margin_of_error(summary.figures.total_variance);
  json["live_bytes_error"] = margin_of_error(summary.figures.live_variance);
  json["bytes_at_peak_error"] = margin_of_error(summary.figures.peak_variance);
  json["complete"] = !is_incomplete(report.profile);
  json["ending"] = name_of(summary.ending);
  json["lost_events"] = summary.lost_events;
  json["seconds"] = static_cast<double>(summary.duration_ms) / 1e3;
  json["processes"] = process_count(report.profile.processes);
  json["by"] = kGroupNames[static_cast<size_t>(table.view.by)];
  json["kind"] = kMemoryKindNames[static_cast<size_t>(table.view.memory_kind)];
  return json;
}

OrderedJson resident_json(const format::Resident& resident) {
  if (resident.total == 0) return {};
  OrderedJson json{{"seconds", static_cast<double>(resident.time_ms) / 1e3},
                   {"total_bytes", resident.total},
                   {"peak_bytes", resident.peak},
                   {"untouched_heap_bytes", resident.untouched_heap},
                   {"from_outside", resident.from_outside != 0}};
  for (const ResidentPart& part : resident_parts(resident)) json["parts"][std::string(part.key)] = part.bytes;
  return json;
}

OrderedJson suppressed_json(const Report& report) {
  OrderedJson json = OrderedJson::array();
  for (const UsedSuppression& used : report.suppressed) {
    json.push_back({{"pattern", used.pattern}, {"allocations", used.allocations}, {"bytes", used.bytes}});
  }
  return json;
}

OrderedJson unprofiled_json(const Process& process) {
  OrderedJson json = OrderedJson::array();
  for (const UnprofiledChildren& children : process.unprofiled) {
    json.push_back({{"program", children.program}, {"cause", key_of(children.obstacle)}, {"count", children.count}});
  }
  return json;
}

OrderedJson process_json(const Process& process, MemoryKind memory_kind) {
  const MemoryTotals& totals = process.of(memory_kind);
  OrderedJson json{{"program", process.program},
                   {"pid", process.pid},
                   {"parent_pid", process.parent_pid},
                   {"host", process.host},
                   {"command", process.command},
                   {"allocator", process.allocator},
                   {"session", fmt::format("{:016x}", process.session)},
                   {"ending", name_of(process.ending)},
                   {"exit_status", process.ending == Ending::exited ? OrderedJson(process.exit_status) : OrderedJson()},
                   {"signal", process.ending == Ending::killed ? OrderedJson(process.exit_status) : OrderedJson()},
                   {"start_unix_seconds", static_cast<double>(process.start_realtime_ns) / 1e9},
                   {"seconds", static_cast<double>(process.end_ms) / 1e3},
                   {"sample_bytes", process.settings.sample_bytes},
                   {"peak_bytes", totals.peak_bytes},
                   {"peak_seconds", static_cast<double>(totals.peak_ms) / 1e3}};
  json.update(figures_json(totals.figures, process.leaks_scanned));
  json["resident"] = resident_json(process.resident);
  json["merged_processes"] = process.merged_processes;
  json["unprofiled"] = unprofiled_json(process);
  return json;
}

OrderedJson statistics_json(const format::Statistics& statistics) {
  OrderedJson json = OrderedJson::object();
  for (size_t i = 0; i < format::kStatisticSpecs.size(); ++i)
    json[format::kStatisticSpecs[i].name] = statistics.values[i];
  return json;
}

// Of the process with the largest peak.
OrderedJson timeline_json(const Profile& profile) {
  OrderedJson json = OrderedJson::array();
  for (const TimelinePoint& point : profile.timeline) {
    json.push_back({{"seconds", static_cast<double>(point.time_ms) / 1e3},
                    {"live_bytes", point.live_bytes},
                    {"highest_bytes", point.highest_bytes},
                    {"allocations", point.allocations},
                    {"total_bytes", point.total_bytes},
                    {"resident_bytes", point.resident_bytes != 0 ? OrderedJson(point.resident_bytes) : OrderedJson()}});
  }
  return json;
}

void write_cell(const Cell& cell, Output& out) {
  if (const auto* count = std::get_if<int64_t>(&cell)) {
    out.number(*count);
  } else if (const auto* measure = std::get_if<double>(&cell)) {
    out << plain_number(*measure);
  } else if (const auto* text = std::get_if<std::string_view>(&cell)) {
    write_json_string(*text, out);
  } else {
    out << "null";
  }
}

void write_sizes(const TableRow& row, Output& out) {
  if (row.sizes.empty()) return;
  OrderedJson json = OrderedJson::array();
  for (const SizeBucket& bucket : row.sizes) {
    json.push_back({{"smallest", bucket.smallest},
                    {"largest", bucket.largest},
                    {"allocations", bucket.allocations},
                    {"total_bytes", bucket.bytes}});
  }
  out << ",\"sizes\":" << dumped(json);
}

}  // namespace

void write_json_summary(const Report& report, const Table& table, Output& out) {
  out << dumped(summary_json(report, table));
}

void write_json_statistics(const format::Statistics& statistics, Output& out) {
  out << dumped(statistics_json(statistics));
}

void write_json_string(std::string_view text, Output& out) { out << dumped(text); }

// Streamed, because a document of a million rows would not fit in memory.
void write_json_rows(std::span<const Column> columns, std::span<const TableRow> rows, Output& out) {
  out << '[';
  for (const TableRow& row : rows) {
    out << (&row == rows.data() ? "\n  {" : ",\n  {");
    for (const Column& column : columns) {
      out << (&column == columns.data() ? "\"" : ",\"") << column.name << "\":";
      write_cell(column.cell(row), out);
    }
    write_sizes(row, out);
    out << '}';
  }
  out << ']';
}

void render_json(const Report& report, Output& out) {
  const Table table = make_table(report, report.view);
  out << "{\"version\":";
  out.number(kJsonVersion);
  const auto key = [&out](std::string_view name) -> Output& { return out << ",\n\"" << name << "\":"; };
  key("summary") << dumped(summary_json(report, table));
  key("caveats") << dumped(caveats(report, table));
  key("findings") << dumped(answer_lines(report, table));
  key("suppressed") << dumped(suppressed_json(report));
  key("processes") << '[';
  for (const Process& process : report.profile.processes) {
    out << (&process == report.profile.processes.data() ? "\n  " : ",\n  ")
        << dumped(process_json(process, table.view.memory_kind));
  }
  out << ']';
  write_json_rows(columns_of(report, table), table.rows, key("rows"));
  key("timeline") << dumped(timeline_json(report.profile));
  key("statistics") << dumped(statistics_json(table.summary.statistics)) << "}\n";
}

}  // namespace heapmon
