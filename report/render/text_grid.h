// Lines of text in aligned columns. Cells are made safe for a terminal.
#pragma once

#include <string>
#include <vector>

namespace heapmon {

class TextGrid {
 public:
  // The first `numbers` columns are aligned to the right.
  explicit TextGrid(size_t numbers) : numbers_(numbers) {}

  void add(std::vector<std::string> cells);

  // One for each add(), without a newline.
  [[nodiscard]] std::vector<std::string> lines() const;

 private:
  size_t numbers_;
  std::vector<std::vector<std::string>> rows_;
  std::vector<size_t> widths_;
};

}  // namespace heapmon
