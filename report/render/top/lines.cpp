#include "report/render/top/lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/model/stack_text.h"
#include "report/model/text.h"
#include "report/render/wording.h"

namespace heapmon::top {
namespace {

constexpr size_t kMostStacks = 50;
constexpr size_t kFigureWidth = 11;
constexpr size_t kWidthForAllColumns = 110;
constexpr size_t kFunctionWidth = 120;
constexpr size_t kTypeWidth = 24;

std::string bytes_or_dash(double bytes) { return std::abs(bytes) < 0.5 ? "-" : human_bytes(std::llround(bytes)); }
std::string count_or_dash(double count) { return count < 0.5 ? "-" : human_count(std::llround(count)); }

std::string figures_text(const Figures& figures) {
  return fmt::format("{} live in {}; {} in {}", human_bytes(figures.live_bytes),
                     counted(figures.live_allocations, "block"), human_bytes(figures.total_bytes),
                     counted(figures.allocations, "allocation"));
}

struct Cells {
  std::array<std::string, kActivityOrderNames.size()> sortable;
  std::string blocks, where, type;
};

std::string joined(const Cells& cells, size_t width) {
  const bool is_wide = width == 0 || width >= kWidthForAllColumns;
  std::string text;
  for (const std::string& cell : cells.sortable) text += fmt::format(" {:>{}}", cell, kFigureWidth - 1);
  if (!is_wide) return text + "  " + cells.where;
  text += fmt::format(" {:>{}}  ", cells.blocks, kFigureWidth - 1);
  if (cells.type.empty()) return text + cells.where;
  const size_t room = width == 0 ? 48 : width - text.size() - kTypeWidth - 2;
  return text + fmt::format("{:{}}  {}", width == 0 ? cells.where : shortened(cells.where, room), room, cells.type);
}

// Keeps the end of a frame's text, where its file and line are.
std::string without_middle(const std::string& text, size_t width) {
  const size_t place = text.rfind(" (");
  if (text_width(text) <= width || place == std::string::npos) return text;
  const std::string_view whole_place = std::string_view(text).substr(place + 2);
  const std::string short_place = " (" + std::string(base_name(whole_place));
  return shortened(text.substr(0, place), std::max(width, short_place.size() + 8) - short_place.size()) + short_place;
}

}  // namespace

Lines status_lines(const Activity& activity) {
  const Summary& summary = activity.table.summary;
  const Process& process = activity.process();
  const bool is_running = process.ending == Ending::running;
  Lines lines{{terminal_safe(headline(activity.report, activity.table) +
                             (is_running && !process.is_collecting ? ", paused" : "")),
               Style::strong}};
  lines.push_back(
      {fmt::format("live {}, peak {}", human_bytes(summary.figures.live_bytes), human_bytes(summary.peak_bytes))});
  lines.back().text +=
      is_running ? fmt::format(", allocating {}/s in {}/s", human_bytes(std::llround(activity.whole.bytes_per_second)),
                               counted(std::llround(activity.whole.allocations_per_second), "call"))
                 : fmt::format(", {} in {}", human_bytes(summary.figures.total_bytes),
                               counted(summary.figures.allocations, "allocation"));
  for (const std::string& caveat : activity.caveats) lines.push_back({terminal_safe(caveat), Style::warning});
  return lines;
}

Lines site_lines(const Activity& activity, std::span<const SiteActivity> sites, ActivityOrder order, size_t width) {
  Cells heading{{"LIVE", "GROWTH/S", "BYTES/S", "ALLOCS/S"}, "BLOCKS", "WHERE", "TYPE"};
  heading.sortable[static_cast<size_t>(order)].insert(0, "*");
  Lines lines{{joined(heading, width), Style::heading}};
  for (const SiteActivity& site : sites) {
    const TableRow& row = *site.row;
    lines.push_back({joined({{human_bytes(row.figures.live_bytes), bytes_or_dash(row.growth_bytes_per_second),
                              bytes_or_dash(site.bytes_per_second), count_or_dash(site.allocations_per_second)},
                             human_count(row.figures.live_allocations),
                             terminal_safe(place_of(activity.report.profile, *row.site, kFunctionWidth)),
                             terminal_safe(row.type)},
                            width)});
  }
  return lines;
}

Lines stack_lines(const Activity& activity, const TableRow& site, ActivityOrder order, size_t width) {
  const Profile& profile = activity.report.profile;
  const std::vector<StackActivity> stacks = activity.sorted_stacks(site, order);
  Lines lines{{' ' + terminal_safe(place_of(profile, *site.site, kFunctionWidth)), Style::heading},
              {figures_text(site.figures)}};
  if (!site.type.empty()) lines.push_back({"type: " + terminal_safe(site.type)});
  if (!site.hint.empty()) lines.push_back({"hint: " + terminal_safe(site.hint)});
  for (size_t index = 0; index < std::min(stacks.size(), kMostStacks); ++index) {
    lines.emplace_back();
    lines.push_back({fmt::format("stack {} of {}: {}", index + 1, human_count(std::ssize(stacks)),
                                 figures_text(stacks[index].figures)),
                     Style::strong});
    for (NodeId node = stacks[index].node; node != 0; node = profile.nodes[node].parent) {
      for (const std::string& frame : frame_texts(profile, profile.addresses[profile.nodes[node].address])) {
        lines.push_back({without_middle("  " + terminal_safe(frame), width)});
      }
    }
  }
  if (stacks.size() > kMostStacks) {
    lines.emplace_back();
    lines.push_back(
        {fmt::format("`heapmon report {} --by stack` lists the rest", activity.process().pid), Style::faint});
  }
  return lines;
}

}  // namespace heapmon::top
