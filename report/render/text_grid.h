// Lines of text in aligned columns that fit a terminal. Cells are made safe for one.
//
// Where the columns are too wide, the names in them are abbreviated. Where that would leave too little of a name, the
// less important columns become a note under each row instead, so nothing is left out.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "report/support/output.h"

namespace heapmon {

// Makes a text in which a name takes at most so many columns.
using Abbreviable = std::function<std::string(size_t name_width)>;

// The longest form that fits, safe for a terminal.
std::string fit_name(const Abbreviable& text, size_t width);

// Makes a line safe for a terminal, and wraps it at the output's width.
void write_line(std::string_view line, Output& out);

struct GridColumn {
  std::string heading;
  bool is_number = false;         // Aligned to the right.
  size_t least_width = SIZE_MAX;  // It is worth abbreviating this far to keep all columns on one line.
  size_t most_width = SIZE_MAX;
  int note_turn = 0;  // Columns become notes in this order, from 1. With 0 it stays.
};

class TextGrid {
 public:
  explicit TextGrid(std::vector<GridColumn> columns) : columns_(std::move(columns)) {}

  void add(std::vector<Abbreviable> cells) { rows_.push_back(std::move(cells)); }
  static Abbreviable plain(std::string text);

  // The heading, then one text for each row, without a final newline. A `width` of 0 is no limit.
  [[nodiscard]] std::vector<std::string> lines(size_t width) const;

 private:
  struct Layout {
    std::vector<size_t> widths;  // 0 for a column that is empty or a note.
    std::vector<size_t> notes;
  };

  [[nodiscard]] Layout lay_out(std::vector<size_t> widths, size_t width) const;
  [[nodiscard]] std::string notes_of(const std::vector<Abbreviable>& row, const Layout& layout, size_t width) const;

  std::vector<GridColumn> columns_;
  std::vector<std::vector<Abbreviable>> rows_;
};

}  // namespace heapmon
