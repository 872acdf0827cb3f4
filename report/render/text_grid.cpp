#include "report/render/text_grid.h"

#include <algorithm>
#include <utility>

#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr size_t kColumnGap = 2;
constexpr size_t kShortestName = 12;
constexpr size_t kRoomForNotes = 56;
constexpr size_t kNoteIndent = 6;

size_t line_width(const std::vector<size_t>& widths) {
  size_t sum = 0;
  for (const size_t width : widths) sum += width == 0 ? 0 : kColumnGap + width;
  return sum;
}

}  // namespace

std::string fit_name(const Abbreviable& text, size_t width) {
  std::string result = terminal_safe(text(width));
  for (size_t name_width = width; text_width(result) > width && name_width > kShortestName;) {
    name_width -= std::min(name_width - kShortestName, text_width(result) - width);
    result = terminal_safe(text(name_width));
  }
  return shortened(result, width);
}

void write_line(std::string_view line, Output& out) { out << wrapped(terminal_safe(line), out.width()) << '\n'; }

Abbreviable TextGrid::plain(std::string text) {
  return [text = std::move(text)](size_t /*name_width*/) { return text; };
}

TextGrid::Layout TextGrid::lay_out(std::vector<size_t> widths, size_t width) const {
  Layout layout;
  std::vector<size_t> turns;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].note_turn != 0 && widths[i] != 0) turns.push_back(i);
  }
  std::ranges::stable_sort(turns, {}, [&](size_t i) { return columns_[i].note_turn; });
  for (const size_t next : turns) {
    // A figure is hard to compare once it is a note, so names give up more before that.
    std::vector<size_t> least = widths;
    for (size_t i = 0; i < least.size(); ++i) {
      least[i] =
          std::min(least[i], columns_[next].is_number ? columns_[i].least_width / 3 * 2 : columns_[i].least_width);
    }
    if (line_width(least) <= width) break;
    widths[next] = 0;
    layout.notes.push_back(next);
  }
  std::ranges::sort(layout.notes);
  while (line_width(widths) > width) {
    // The column that has the most to spare, for its kind.
    size_t widest = SIZE_MAX;
    for (size_t i = 0; i < widths.size(); ++i) {
      if (columns_[i].least_width == SIZE_MAX || widths[i] <= kShortestName) continue;
      const bool has_more =
          widest == SIZE_MAX || widths[i] * columns_[widest].least_width > widths[widest] * columns_[i].least_width;
      if (has_more) widest = i;
    }
    if (widest == SIZE_MAX) break;
    --widths[widest];
  }
  layout.widths = std::move(widths);
  return layout;
}

std::string TextGrid::notes_of(const std::vector<Abbreviable>& row, const Layout& layout, size_t width) const {
  // Under the first name, if that leaves room.
  const size_t numbers = std::ranges::find(columns_, false, &GridColumn::is_number) - columns_.begin();
  size_t indent = line_width({layout.widths.data(), layout.widths.data() + numbers}) + 2 * kColumnGap;
  indent = std::min(indent + kRoomForNotes > width ? kNoteIndent : indent, width / 2);
  std::string text;
  size_t used = width;
  for (const size_t i : layout.notes) {
    if (row[i](kShortestName).empty()) continue;
    const std::string label = columns_[i].heading.empty() ? "" : lower_case(columns_[i].heading) + ' ';
    const Abbreviable labelled = [&](size_t name_width) { return label + row[i](name_width); };
    const bool is_name = columns_[i].least_width != SIZE_MAX;
    const std::string note = is_name ? fit_name(labelled, width - indent) : terminal_safe(labelled(SIZE_MAX));
    const bool fits = used + kColumnGap + text_width(note) <= width;
    text += fits ? "; " + note : '\n' + wrapped(std::string(indent, ' ') + note, width);
    used = (fits ? used + kColumnGap : indent) + text_width(note);
  }
  return text;
}

std::vector<std::string> TextGrid::lines(size_t width) const {
  std::vector<std::vector<std::string>> texts(1);
  std::vector<size_t> widths;
  for (const GridColumn& column : columns_) texts[0].push_back(column.heading);
  for (const GridColumn& column : columns_) widths.push_back(text_width(column.heading));
  for (const std::vector<Abbreviable>& row : rows_) {
    std::vector<std::string>& cells = texts.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      cells.push_back(fit_name(row[i], columns_[i].most_width));
      widths[i] = std::max(widths[i], text_width(cells[i]));
    }
  }
  const Layout layout = lay_out(widths, width == 0 ? SIZE_MAX : width);

  std::vector<std::string> lines;
  for (size_t index = 0; index < texts.size(); ++index) {
    std::string line;
    for (size_t i = 0; i < texts[index].size(); ++i) {
      const size_t room = layout.widths[i];
      if (room == 0) continue;
      std::string& cell = texts[index][i];
      if (text_width(cell) > room) cell = index == 0 ? shortened(cell, room) : fit_name(rows_[index - 1][i], room);
      const size_t padding = room - text_width(cell);
      const size_t before = columns_[i].is_number ? padding : 0;
      line.append(kColumnGap + before, ' ').append(cell).append(padding - before, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    line = wrapped(line, width);
    if (index != 0 && !layout.notes.empty()) line += notes_of(rows_[index - 1], layout, width);
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace heapmon
