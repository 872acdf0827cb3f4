#include "report/render/prometheus.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "report/analysis/coverage.h"
#include "report/analysis/grouping.h"
#include "report/render/remarks.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr uint64_t kUsualSites = 20;
constexpr uint64_t kMostSites = 200;
constexpr size_t kLongestLabel = 200;

enum class MetricType : uint8_t { counter, gauge };

struct Metric {
  std::string_view name;
  MetricType type;
  std::string_view help;
  int64_t Figures::*figure = nullptr;
};

constexpr std::array kAdditiveMetrics{
    Metric{"allocations_total", MetricType::counter, "Allocations ever made", &Figures::allocations},
    Metric{"allocated_bytes_total", MetricType::counter, "Bytes ever requested", &Figures::total_bytes},
    Metric{"live_allocations", MetricType::gauge, "Blocks not yet freed", &Figures::live_allocations},
    Metric{"live_bytes", MetricType::gauge, "Bytes not yet freed", &Figures::live_bytes},
    Metric{"leaked_bytes", MetricType::gauge, "Bytes that the scan at exit found unreachable", &Figures::leaked_bytes},
};
constexpr Metric kAtPeakMetric{"at_peak_bytes", MetricType::gauge, "Live bytes when the whole heap was largest",
                               &Figures::bytes_at_peak};

// Adds name="value" to a list of labels.
void add_label(std::string& labels, std::string_view name, std::string_view value) {
  if (value.empty()) return;
  labels += fmt::format("{}{}=\"", labels.empty() ? "" : ",", name);
  for (const char byte : shortened(terminal_safe(value), kLongestLabel)) {
    if (byte == '\\' || byte == '"') labels += '\\';
    labels += byte;
  }
  labels += '"';
}

std::string labels_of_whole(const Profile& profile, MemoryKind memory_kind) {
  std::string labels;
  const Process& first = profile.processes[0];
  if (std::ranges::all_of(profile.processes, [&](const Process& other) { return other.program == first.program; })) {
    add_label(labels, "program", first.program);
  }
  if (profile.processes.size() == 1) {
    add_label(labels, "pid", std::to_string(first.pid));
    add_label(labels, "run", run_id(first));
  }
  add_label(labels, "kind", kMemoryKindNames[static_cast<size_t>(memory_kind)]);
  return labels;
}

struct SiteSeries {
  const Site* site;  // Null for `(other)`.
  Kind kind;
  Figures figures;
  std::string labels{};
};

void add_sites(const Table& table, std::vector<SiteSeries>& series) {
  for (const TableRow& row : table.rows) {
    const auto is_same = [&row](const SiteSeries& other) { return other.site == row.site && other.kind == row.kind; };
    if (!row.is_other && std::ranges::none_of(series, is_same)) series.push_back({row.site, row.kind, row.figures});
  }
}

void label_sites(const Profile& profile, const std::string& whole, std::vector<SiteSeries>& series) {
  for (SiteSeries& each : series) {
    each.labels = whole;
    add_label(each.labels, "site", each.site == nullptr ? kOtherName : each.site->id);
    add_label(each.labels, "function", each.site == nullptr ? kOtherName : each.site->function);
    if (each.site == nullptr) continue;
    add_label(each.labels, "file", base_name(profile.strings[each.site->file]));
    if (each.site->line != 0) add_label(each.labels, "line", std::to_string(each.site->line));
    if (each.kind == Kind::file_mapping) add_label(each.labels, "backing", "file");
  }
}

void write_heading(std::string_view prefix, const Metric& metric, std::string_view help_ending, Output& out) {
  out << fmt::format("# HELP {0}{1} {2}{3}\n# TYPE {0}{1} {4}\n", prefix, metric.name, metric.help, help_ending,
                     metric.type == MetricType::counter ? "counter" : "gauge");
}

void write_whole(const Profile& profile, const Summary& summary, const std::string& labels, Output& out) {
  const auto write = [&](const Metric& metric, auto value) {
    write_heading("heapmon_", metric, ".", out);
    out << fmt::format("heapmon_{}{{{}}} {}\n", metric.name, labels, value);
  };
  for (const Metric& metric : kAdditiveMetrics) {
    if (metric.figure != &Figures::leaked_bytes || summary.leaks_scanned) write(metric, summary.figures.*metric.figure);
  }
  write({"peak_bytes", MetricType::gauge, "The most bytes that were ever live at once in one process"},
        summary.peak_bytes);
  write({"processes", MetricType::gauge, "Processes that the figures cover"}, process_count(profile.processes));
  write({"running_processes", MetricType::gauge, "Those that had not ended when the figures were taken"},
        std::ranges::count(profile.processes, Ending::running, &Process::ending));
  write({"sample_bytes", MetricType::gauge, "Mean bytes between samples; unless it is 0, the figures are estimates"},
        summary.sample_bytes);
  write({"incomplete", MetricType::gauge, "1 if allocations went unseen, or only part of the run was recorded"},
        is_incomplete(profile) ? 1 : 0);
  write({"lost_events_total", MetricType::counter, "Events that could not be recorded"}, summary.lost_events);
}

void write_sites(const Metric& metric, const std::vector<SiteSeries>& series, Output& out) {
  write_heading("heapmon_site_", metric, ", at one of the largest sites.", out);
  for (const SiteSeries& each : series) {
    // A counter for `(other)` would fall whenever a site left it, which rate() takes for a restart.
    if (each.site == nullptr && metric.type == MetricType::counter) continue;
    out << fmt::format("heapmon_site_{}{{{}}} {}\n", metric.name, each.labels, each.figures.*metric.figure);
  }
}

// A site's `via` may change as the program runs. As a label of the figures, it would start a new series each time.
void write_vias(const Profile& profile, const std::vector<SiteSeries>& series, Output& out) {
  bool has_heading = false;
  for (const SiteSeries& each : series) {
    if (each.site == nullptr || each.site->via == 0) continue;
    if (!std::exchange(has_heading, true)) {
      write_heading("heapmon_site_",
                    {"via", MetricType::gauge, "Always 1; the label names the library function or wrapper"},
                    " through which the site allocates.", out);
    }
    std::string labels = each.labels;
    add_label(labels, "via", profile.strings[each.site->via]);
    out << fmt::format("heapmon_site_via{{{}}} 1\n", labels);
  }
}

}  // namespace

std::string run_id(const Process& process) {
  return fmt::format("{:08x}", mix_hash(mix_hash(process.session, process.pid), process.start_realtime_ns) >> 32);
}

void write_prometheus(const Report& report, const View& view, Output& out) {
  View cut = view;
  cut.by = GroupBy::site;
  cut.top = view.top == 0 ? kUsualSites : std::min(view.top, kMostSites);
  const Table table = make_table(report, cut);
  std::vector<SiteSeries> series;
  add_sites(table, series);
  if (view.top == 0) {  // A slow leak is seldom among the busiest sites.
    cut.sort = view.sort == SortKey::live ? SortKey::total : SortKey::live;
    add_sites(make_table(report, cut), series);
  }
  Figures other = table.summary.figures;
  for (const SiteSeries& each : series) other -= each.figures;
  series.push_back({nullptr, Kind::heap, other});
  const std::string labels = labels_of_whole(report.profile, view.memory_kind);
  label_sites(report.profile, labels, series);

  for (const std::string& line : remarks(report, table)) out << "# " << line << '\n';
  write_whole(report.profile, table.summary, labels, out);
  for (const Metric& metric : kAdditiveMetrics) {
    if (metric.figure != &Figures::leaked_bytes || table.summary.leaks_scanned) write_sites(metric, series, out);
  }
  write_sites(kAtPeakMetric, series, out);
  write_vias(report.profile, series, out);
}

void render_prometheus(const Report& report, Output& out) { write_prometheus(report, report.view, out); }

}  // namespace heapmon
