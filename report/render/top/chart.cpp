#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/render/top/lines.h"
#include "report/support/text.h"

namespace heapmon::top {
namespace {

constexpr size_t kLabelWidth = 11;
constexpr std::array<std::string_view, 9> kBlocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
constexpr std::array<std::string_view, 9> kPlainBlocks{" ", "_", "_", ".", ".", ":", ":", "#", "#"};

// The most that was live during each column's share of the time.
std::vector<double> column_heights(std::span<const TimelinePoint> timeline, size_t columns) {
  const auto start = static_cast<double>(timeline.front().time_ms);
  const double span = std::max(1.0, static_cast<double>(timeline.back().time_ms) - start);
  const auto column_of = [&](const TimelinePoint& point) {
    const double share = std::clamp((static_cast<double>(point.time_ms) - start) / span, 0.0, 1.0);
    return std::min(columns - 1, static_cast<size_t>(share * static_cast<double>(columns)));
  };
  std::vector<double> heights(columns);
  for (size_t index = 1; index < timeline.size(); ++index) {
    const TimelinePoint& before = timeline[index - 1];
    const TimelinePoint& point = timeline[index];
    const size_t last = column_of(point);
    for (size_t column = column_of(before); column < last; ++column) {
      heights[column] = std::max(heights[column], static_cast<double>(before.live_bytes));
    }
    heights[last] = std::max(heights[last], static_cast<double>(point.highest_bytes));
  }
  return heights;
}

}  // namespace

Lines chart(std::span<const TimelinePoint> timeline, size_t width, size_t height, bool has_unicode) {
  if (timeline.empty() || height == 0 || width < 3 * kLabelWidth) return {};
  const size_t columns = width - kLabelWidth - 1;
  const std::vector<double> heights = column_heights(timeline, columns);
  const double most = std::max(1.0, std::ranges::max(heights));
  const auto& blocks = has_unicode ? kBlocks : kPlainBlocks;
  const auto steps = static_cast<double>(blocks.size() - 1);
  Lines lines;
  for (size_t level = height; level-- > 0;) {
    const std::string label = level == height - 1 ? human_bytes(std::llround(most)) : level == 0 ? "0" : "";
    std::string text = fmt::format("{:>{}} ", label, kLabelWidth - 1);
    for (const double bytes : heights) {
      const double filled =
          std::ceil((bytes / most * static_cast<double>(height) - static_cast<double>(level)) * steps);
      text += blocks[static_cast<size_t>(std::clamp(filled, 0.0, steps))];
    }
    lines.push_back({std::move(text), Style::chart});
  }
  const auto time_of = [](const TimelinePoint& point) {
    return human_seconds(static_cast<double>(point.time_ms) / 1000);
  };
  const std::string first = time_of(timeline.front());
  lines.push_back({fmt::format("{:{}}{}{:>{}}", "", kLabelWidth, first, time_of(timeline.back()),
                               columns - std::min(columns, first.size())),
                   Style::faint});
  return lines;
}

}  // namespace heapmon::top
