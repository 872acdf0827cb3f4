#include "report/render/csv.h"

#include <algorithm>
#include <string>

#include "report/analysis/caveats.h"
#include "report/analysis/grouping.h"
#include "report/support/log.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
// Python's csv module refuses a field of more than 131,072 characters.
constexpr size_t kLongestField = 131'000;

// Cuts the middle out of the longest frames, which keeps every frame and its place.
std::string fitted(std::string_view stack) {
  constexpr size_t kShortestFrame = 100;
  const size_t most = std::max(kShortestFrame, kLongestField / (std::ranges::count(stack, ';') + 1));
  std::string text;
  while (!stack.empty()) {
    const std::string_view frame = stack.substr(0, std::min(stack.find(';'), stack.size() - 1) + 1);
    stack.remove_prefix(frame.size());
    if (frame.size() <= most) {
      text += frame;
    } else {
      // Cutting a character in two makes it up to 8 bytes longer.
      text.append(frame.substr(0, most / 2 - 16)).append("...").append(frame.substr(frame.size() - most / 2));
    }
  }
  return valid_utf8(text);
}

bool looks_like_formula(std::string_view text) {
  const std::string_view visible = trimmed(text);
  return text.starts_with('\t') || text.starts_with('\r') ||
         (!visible.empty() && std::string_view("=+-@").find(visible[0]) != std::string_view::npos);
}

void write_text(std::string_view text, Output& out) {
  // Four passes of memchr are much faster than one of find_first_of.
  const auto has = [&](char special) { return text.find(special) != std::string_view::npos; };
  const bool is_quoted = has(',') || has('"') || has('\n') || has('\r');
  if (is_quoted) out << '"';
  if (looks_like_formula(text)) out << '\'';
  for (size_t quote = 0; is_quoted && (quote = text.find('"')) != std::string_view::npos;) {
    out << text.substr(0, quote + 1) << '"';
    text.remove_prefix(quote + 1);
  }
  out << text;
  if (is_quoted) out << '"';
}

void write_cell(const Cell& cell, bool is_terminal, Output& out) {
  if (const auto* count = std::get_if<int64_t>(&cell)) {
    out.number(*count);
  } else if (const auto* measure = std::get_if<double>(&cell)) {
    out << plain_number(*measure);
  } else if (const auto* text = std::get_if<std::string_view>(&cell)) {
    if (is_terminal) return write_text(terminal_safe(*text), out);
    if (text->size() > kLongestField) return write_text(fitted(*text), out);
    write_text(*text, out);
  }
}

}  // namespace

void write_csv_header(std::span<const Column> columns, Output& out) {
  for (const Column& column : columns) {
    if (&column != columns.data()) out << ',';
    out << column.name;
  }
  out << kLineEnd;
}

void write_csv_rows(std::span<const Column> columns, std::span<const TableRow> rows, Output& out) {
  const bool is_terminal = out.is_terminal();
  for (const TableRow& row : rows) {
    for (const Column& column : columns) {
      if (&column != columns.data()) out << ',';
      write_cell(column.cell(row), is_terminal, out);
    }
    out << kLineEnd;
  }
}

void write_csv(const Report& report, const Table& table, Output& out) {
  const std::vector<Column> columns = columns_of(report, table);
  write_csv_header(columns, out);
  write_csv_rows(columns, table.rows, out);
}

void render_csv(const Report& report, Output& out) {
  const Table table = make_table(report, report.view);
  write_csv(report, table, out);
  // The file has no place for them.
  for (const std::string& caveat : caveats(report, table)) log::warn(caveat);
}

}  // namespace heapmon
