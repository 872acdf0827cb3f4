// The parts of `heapmon top`, as lines of text for a screen or a pipe. Every name in them is safe for a terminal.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "report/analysis/activity.h"

namespace heapmon::top {

enum class Style : uint8_t { plain, strong, faint, warning, chart, heading, selected };

struct Line {
  std::string text;
  Style style = Style::plain;
};
using Lines = std::vector<Line>;

// The process, its figures, and what they lack.
Lines status_lines(const Activity& activity);

// The heap over time: `height` lines of bars and one for the axis. Without Unicode, the bars are of '#'.
Lines chart(std::span<const TimelinePoint> timeline, size_t width, size_t height, bool has_unicode);

// A heading, then a line a site. A width of 0 cuts nothing.
Lines site_lines(const Activity& activity, std::span<const SiteActivity> sites, ActivityOrder order, size_t width);

// A site's figures and its largest stacks, each from the site outward.
Lines stack_lines(const Activity& activity, const TableRow& site, ActivityOrder order, size_t width);

}  // namespace heapmon::top
