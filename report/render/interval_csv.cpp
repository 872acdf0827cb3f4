#include "report/render/interval_csv.h"

#include <fmt/core.h>

#include <array>
#include <ctime>
#include <vector>

#include "report/render/csv.h"

namespace heapmon {
namespace {

std::string with_times(const Interval& interval, std::vector<Column> columns, std::span<const TableRow> rows,
                       bool with_header) {
  const auto time = [](std::string_view name, uint64_t milliseconds) -> Column {
    return {name, [milliseconds](const TableRow&) -> Cell { return static_cast<double>(milliseconds) / 1e3; }};
  };
  columns.insert(columns.begin(), {time("start_seconds", interval.start_ms), time("end_seconds", interval.end_ms)});
  Output out;
  if (with_header) write_csv_header(columns, out);
  write_csv_rows(columns, rows, out);
  return out.text();
}

// RFC 3339, in UTC.
std::string timestamp_of(uint64_t unix_ms) {
  const auto seconds = static_cast<time_t>(unix_ms / 1000);
  tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%FT%T", &parts);
  return fmt::format("{}.{:03}Z", text.data(), unix_ms % 1000);
}

}  // namespace

std::string interval_sites_csv(const Report& report, const Interval& interval, bool with_header) {
  const std::string end_time = timestamp_of(interval.end_unix_ms);
  std::vector<Column> columns = interval_columns(report, interval.sites);
  columns.push_back({"end_time", [&](const TableRow&) -> Cell { return end_time; }});
  return with_times(interval, std::move(columns), interval.sites.rows, with_header);
}

std::string interval_scopes_csv(const Interval& interval, bool with_header) {
  std::vector<TableRow> rows(interval.scopes.size());
  for (uint32_t i = 0; i < rows.size(); ++i) rows[i].index = i;
  std::vector<Column> columns = scope_columns([&](const TableRow& row) { return interval.scopes[row.index].counters; },
                                              static_cast<double>(interval.end_ms - interval.start_ms) / 1e3);
  columns.insert(columns.begin(),
                 {"scope", [&](const TableRow& row) -> Cell { return interval.scopes[row.index].name; }});
  return with_times(interval, std::move(columns), rows, with_header);
}

}  // namespace heapmon
