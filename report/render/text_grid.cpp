#include "report/render/text_grid.h"

#include <algorithm>
#include <utility>

#include "report/support/text.h"

namespace heapmon {

void TextGrid::add(std::vector<std::string> cells) {
  // One long name should not push every other row's last columns off the screen.
  constexpr size_t kWidestPadding = 64;
  widths_.resize(std::max(widths_.size(), cells.size()));
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i] = terminal_safe(cells[i]);
    widths_[i] = std::max(widths_[i], std::min(text_width(cells[i]), kWidestPadding));
  }
  rows_.push_back(std::move(cells));
}

std::vector<std::string> TextGrid::lines() const {
  std::vector<std::string> lines;
  for (const std::vector<std::string>& cells : rows_) {
    std::string line;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (widths_[i] == 0) continue;
      const size_t padding = widths_[i] - std::min(widths_[i], text_width(cells[i]));
      line.append(2 + (i < numbers_ ? padding : 0), ' ').append(cells[i]).append(i < numbers_ ? 0 : padding, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace heapmon
