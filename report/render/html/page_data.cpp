#include "report/render/html/page_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/analysis/timeline.h"
#include "report/support/text.h"

// Generated from the files in page/: see meson.build.
extern "C" {
extern unsigned char heapmon_page_html[], heapmon_page_css[], heapmon_page_js[];
extern unsigned int heapmon_page_html_len, heapmon_page_css_len, heapmon_page_js_len;
}

namespace heapmon::page {
namespace {

constexpr size_t kTimelineSites = 12;

double seconds(uint64_t milliseconds) { return static_cast<double>(milliseconds) / 1000; }

template <typename Element, typename Read>
Json column(const std::vector<Element>& elements, Read read) {
  Json::array_t cells;
  cells.reserve(elements.size());
  for (const Element& element : elements) cells.emplace_back(std::invoke(read, element));
  return cells;
}

void add_stacks(Json& data, const Stacks& stacks) {
  using Frame = Stacks::Frame;
  using Stack = Stacks::Stack;
  for (StringId id = 0; id < stacks.texts.size(); ++id) data["texts"].push_back(stacks.texts[id]);
  Json& frames = data["frames"];
  frames["function"] = column(stacks.frames, &Frame::function);
  frames["file"] = column(stacks.frames, &Frame::file);
  frames["line"] = column(stacks.frames, &Frame::line);
  frames["module"] = column(stacks.frames, &Frame::module);
  frames["is_inlined"] = column(stacks.frames, &Frame::is_inlined);
  frames["in_program"] = column(stacks.frames, &Frame::in_program);
  frames["is_runtime"] = column(stacks.frames, &Frame::is_runtime);
  data["nodes"]["frame"] = column(stacks.nodes, &Stacks::Node::frame);
  data["nodes"]["to_parent"] =
      column(stacks.nodes, [&](const Stacks::Node& node) { return &node - &stacks.nodes[node.parent]; });
  Json& listed = data["stacks"];
  listed["node"] = column(stacks.stacks, &Stack::node);
  listed["site"] = column(stacks.stacks, &Stack::site);
  listed["inner"] = column(stacks.stacks, &Stack::inner);
  for (size_t index = 0; index < kMeasures.size(); ++index) {
    listed[kMeasures[index].name] = column(stacks.stacks, [&](const Stack& stack) { return stack.values[index]; });
  }
}

// With no '<' in it, no name can end the script element that holds the data.
void write_data(std::string_view json, Output& out) {
  for (size_t at = 0; (at = json.find('<')) != std::string_view::npos; json.remove_prefix(at + 1)) {
    out << json.substr(0, at) << "\\u003c";
  }
  out << json;
}

std::string_view text_of(const unsigned char* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

void append_row(Json& table, Json row) {
  for (auto& [name, cell] : row.get_ref<Json::object_t&>()) table[name].push_back(std::move(cell));
}

Json measures_of(const Figures& figures, bool leaks_scanned) {
  Json measures;
  for (const Measure& measure : kMeasures) measures[measure.name] = figures.*measure.field;
  if (!leaks_scanned) measures["leaked_bytes"] = nullptr;
  measures["live_allocations"] = figures.live_allocations;
  measures["leaked_allocations"] = figures.leaked_allocations;
  return measures;
}

Json place_of(const Profile& profile, const Site* site) {
  static const Site kNowhere;
  if (site == nullptr) site = &kNowhere;
  return {{"site", site->id},
          {"function", site->function},
          {"file", profile.strings[site->file]},
          {"line", site->line},
          {"module", profile.strings[site->module]},
          {"via", profile.strings[site->via]}};
}

Json table_of(const std::vector<Finding>& findings) {
  Json table = Json::object();
  for (const Finding& finding : findings) {
    Json row = place_of(*finding.profile, finding.site);
    row["tag"] = finding.tag;
    row["text"] = finding.text;
    append_row(table, std::move(row));
  }
  return table;
}

Json summary_of(const Report& report, const Table& table) {
  const Profile& profile = report.profile;
  Json summary = measures_of(table.summary.figures, table.summary.leaks_scanned);
  summary["peak_bytes"] = table.summary.peak_bytes;
  summary["peak_seconds"] = seconds(profile.processes[profile.peak_process].of(table.view.memory_kind).peak_ms);
  summary["processes"] = process_count(profile.processes);
  summary["ending"] = name_of(table.summary.ending);
  summary["is_estimate"] = table.summary.sample_bytes != 0;
  return summary;
}

Json timeline_of(const Profile& profile, const SiteOfRow& site_of_row, const std::string& label) {
  const std::vector<TimelinePoint> points = whole_timeline(profile);
  std::map<uint32_t, std::vector<int64_t>> by_site;
  for (size_t index = 0; index < points.size(); ++index) {
    for (const TimelinePoint::Share& share : points[index].largest) {
      if (site_of_row[share.row] == kNotShown) continue;
      by_site.try_emplace(site_of_row[share.row], points.size()).first->second[index] += std::llround(share.live_bytes);
    }
  }
  std::multimap<int64_t, uint32_t, std::greater<>> largest;
  for (const auto& [site, bytes] : by_site) largest.emplace(std::ranges::max(bytes), site);
  Json sites = Json::array();
  for (const auto& [most, site] : largest) {
    if (most > 0 && sites.size() < kTimelineSites) sites.push_back({{"site", site}, {"bytes", by_site[site]}});
  }
  const MemoryTotals& heap = profile.processes[profile.peak_process].of(MemoryKind::heap);
  return {{"label", label},
          {"seconds", column(points, [](const TimelinePoint& point) { return seconds(point.time_ms); })},
          {"live_bytes", column(points, &TimelinePoint::live_bytes)},
          {"highest_bytes", column(points, &TimelinePoint::highest_bytes)},
          {"resident_bytes", column(points, &TimelinePoint::resident_bytes)},
          {"peak_bytes", heap.peak_bytes},
          {"peak_seconds", seconds(heap.peak_ms)},
          {"sites", std::move(sites)}};
}

void write_page(Json data, const View& view, const Stacks& stacks, Output& out) {
  constexpr std::array<std::string_view, kSortNames.size()> kSortedBy{"total_bytes", "live_bytes", "bytes_at_peak",
                                                                      "allocations", "growth_bytes_per_second"};
  data["sort"] = kSortedBy[static_cast<size_t>(view.sort)];
  data["kind"] = kMemoryKindNames[static_cast<size_t>(view.memory_kind)];
  add_stacks(data, stacks);
  if (stacks.summed != 0) {
    data["caveats"].push_back(fmt::format("this page lists {} only by site, under {}; every total includes them",
                                          counted(static_cast<int64_t>(stacks.summed), "small stack"),
                                          kSmallerStacksName));
  }

  std::string_view rest = text_of(heapmon_page_html, heapmon_page_html_len);
  const auto write_up_to = [&](std::string_view marker) {
    const size_t at = rest.find(marker);
    out << rest.substr(0, at);
    rest.remove_prefix(at + marker.size());
  };
  write_up_to("@STYLE@");
  out << text_of(heapmon_page_css, heapmon_page_css_len);
  write_up_to("@DATA@");
  write_data(data.dump(-1, ' ', false, Json::error_handler_t::replace), out);
  write_up_to("@SCRIPT@");
  out << text_of(heapmon_page_js, heapmon_page_js_len) << rest;
}

}  // namespace heapmon::page
