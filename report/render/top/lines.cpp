#include "report/render/top/lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/analysis/stack_cursor.h"
#include "report/model/stack_text.h"
#include "report/render/site_cells.h"
#include "report/render/wording.h"
#include "report/support/text.h"

namespace heapmon::top {
namespace {

constexpr size_t kMostStacks = 50;
constexpr size_t kFigureWidth = 11;
constexpr size_t kWidthForAllColumns = 110;
constexpr size_t kFunctionWidth = 120;
constexpr size_t kLeastFunctionWidth = 8;
constexpr size_t kPlainWhereWidth = 48;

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

// A site's name comes before its type, or in place of a type its `via`, which gets what room is left.
struct Layout {
  bool has_blocks = true;
  size_t where_width = 0;

  Layout(std::span<const Cells> rows, size_t width) : has_blocks(width == 0 || width >= kWidthForAllColumns) {
    for (const Cells& cells : rows) where_width = std::max(where_width, text_width(cells.where));
    const size_t figures = kFigureWidth * (kActivityOrderNames.size() + (has_blocks ? 1 : 0)) + 2;
    where_width = std::min(where_width, width == 0 ? kPlainWhereWidth : width - std::min(width, figures));
  }
};

std::string joined(const Cells& cells, const Layout& layout) {
  std::string text;
  for (const std::string& cell : cells.sortable) text += fmt::format(" {:>{}}", cell, kFigureWidth - 1);
  if (layout.has_blocks) text += fmt::format(" {:>{}}", cells.blocks, kFigureWidth - 1);
  if (cells.type.empty()) return text + "  " + cells.where;
  return text + fmt::format("  {:{}}  {}", cells.where, layout.where_width, cells.type);
}

// Cuts the function's name rather than its file and line.
std::string frame_line(const Profile& profile, const StackCursor& cursor, size_t width) {
  const Frame* frame = cursor.frame();
  std::string place;
  if (frame != nullptr && frame->file != 0 && frame->line != 0) {
    place = fmt::format(" ({}:{})", base_name(profile.strings[frame->file]), frame->line);
  } else if (frame != nullptr && frame->function != 0) {
    place = fmt::format(" ({})", module_and_offset(profile, cursor.address()));
  }
  place = terminal_safe(place);
  const std::string function = "  " + terminal_safe(function_name(profile, cursor.address(), frame));
  return shortened(function, std::max(width, place.size() + kLeastFunctionWidth) - place.size()) + place;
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
  std::vector<Cells> rows{{{"LIVE", "GROWTH/S", "BYTES/S", "ALLOCS/S"}, "BLOCKS", "WHERE", "TYPE"}};
  rows[0].sortable[static_cast<size_t>(order)].insert(0, "*");
  for (const SiteActivity& site : sites) {
    const TableRow& row = *site.row;
    rows.push_back({{human_bytes(row.figures.live_bytes), bytes_or_dash(row.growth_bytes_per_second),
                     bytes_or_dash(site.bytes_per_second), count_or_dash(site.allocations_per_second)},
                    human_count(row.figures.live_allocations),
                    terminal_safe(place_of(activity.report.profile, row, kFunctionWidth)),
                    row.type.empty()
                        ? fit_name(via_cell(activity.report.profile.strings[row.site->via]), kFunctionWidth)
                        : terminal_safe(row.type)});
  }
  const Layout layout(rows, width);
  Lines lines;
  for (const Cells& cells : rows) lines.push_back({joined(cells, layout)});
  lines[0].style = Style::heading;
  return lines;
}

Lines stack_lines(const Activity& activity, const TableRow& site, ActivityOrder order, size_t width) {
  const Profile& profile = activity.report.profile;
  const std::vector<StackActivity> stacks = activity.sorted_stacks(site, order);
  Lines lines{{' ' + terminal_safe(place_of(profile, site, kFunctionWidth)), Style::heading},
              {figures_text(site.figures)}};
  if (site.site->via != 0) lines.push_back({"via: " + terminal_safe(profile.strings[site.site->via])});
  if (!site.type.empty()) lines.push_back({"type: " + terminal_safe(site.type)});
  if (!site.hint.empty()) lines.push_back({"hint: " + terminal_safe(site.hint)});
  for (size_t index = 0; index < std::min(stacks.size(), kMostStacks); ++index) {
    lines.emplace_back();
    lines.push_back({fmt::format("stack {} of {}: {}", index + 1, human_count(std::ssize(stacks)),
                                 figures_text(stacks[index].figures)),
                     Style::strong});
    StackCursor cursor = find_site_on_stack(activity.report, stacks[index].node).site;
    for (; !cursor.is_done(); cursor.step_outward()) lines.push_back({frame_line(profile, cursor, width)});
  }
  if (stacks.size() > kMostStacks) {
    lines.emplace_back();
    lines.push_back(
        {fmt::format("`heapmon report {} --by stack` lists the rest", activity.process().pid), Style::faint});
  }
  return lines;
}

}  // namespace heapmon::top
