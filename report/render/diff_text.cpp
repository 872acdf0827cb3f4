#include "report/render/diff_text.h"

#include <fmt/core.h>

#include <cmath>

#include "report/render/site_cells.h"
#include "report/render/wording.h"
#include "report/support/text.h"
#include "report/symbols/names.h"

namespace heapmon {
namespace {

using Spelling = std::string (*)(int64_t);

std::string signed_text(Spelling spell, int64_t change) {
  if (change == 0) return "0";
  return change > 0 ? "+" + spell(change) : spell(change);
}

// Padded to `width`, red for more and green for less.
std::string cell(Spelling spell, int64_t change, size_t width, const Output& out) {
  std::string text = fmt::format("{:>{}}", signed_text(spell, change), width);
  if (change == 0 || !out.wants_colour()) return text;
  return fmt::format("\x1b[{}m{}\x1b[0m", change > 0 ? 31 : 32, text);
}

constexpr size_t kWidth = 13;

void write_figure(std::string_view name, Spelling spell, int64_t before, int64_t after, Output& out) {
  const int64_t change = wrapping_difference(after, before);
  out << fmt::format("{:12}{:>{}}{:>{}}", name, spell(before), kWidth, spell(after), kWidth)
      << cell(spell, change, kWidth, out);
  const double percent = before == 0 ? 0 : 100 * static_cast<double>(change) / static_cast<double>(before);
  if (std::abs(percent) >= 0.05) out << fmt::format("  {:+.1f}%", percent);
  out << '\n';
}

void write_whole(const Diff& diff, Output& out) {
  const Summary& before = diff.before.table.summary;
  const Summary& after = diff.after.table.summary;
  write_line(fmt::format("before: {}, after: {}", diff.before.label, diff.after.label), out);
  out << '\n';
  out << fmt::format("{0:12}{1:>{4}}{2:>{4}}{3:>{4}}\n", "", "BEFORE", "AFTER", "CHANGE", kWidth);
  write_figure("peak", human_bytes, before.peak_bytes, after.peak_bytes, out);
  write_figure("live", human_bytes, before.figures.live_bytes, after.figures.live_bytes, out);
  if (diff.leaks_scanned)
    write_figure("leaked", human_bytes, before.figures.leaked_bytes, after.figures.leaked_bytes, out);
  write_figure("total", human_bytes, before.figures.total_bytes, after.figures.total_bytes, out);
  write_figure("allocations", human_count, before.figures.allocations, after.figures.allocations, out);
}

std::string name_of_row(const Diff& diff, const DiffRow& row, size_t name_width) {
  if (row.is_other()) return fmt::format("{} {} more", kOtherName, human_count(static_cast<int64_t>(diff.cut_rows)));
  const TableRow& named = row.latest();
  std::string name = diff.view.by == GroupBy::site ? place_of(diff.report_of(row).profile, named, name_width)
                                                   : symbols::abbreviated(named.name, name_width);
  if (name.empty()) name = "(unknown)";
  if (named.kind == Kind::file_mapping) name += " (file)";
  return row.before != nullptr && row.after != nullptr ? name : fmt::format("{} ({})", name, row.status());
}

void write_rows(const Diff& diff, Output& out) {
  out << fmt::format("{0:>{2}}{1:>{2}}", "AT PEAK", "LIVE", kWidth - 1);
  if (diff.leaks_scanned) out << fmt::format("{:>{}}", "LEAKED", kWidth - 1);
  out << fmt::format("{0:>{2}}{1:>{3}}", "TOTAL", "ALLOCATIONS", kWidth - 1, kWidth + 1);
  const size_t used = (diff.leaks_scanned ? 4 : 3) * (kWidth - 1) + (kWidth + 1) + 2;
  const size_t width = out.width();
  out << place_after_figures(TextGrid::plain("WHERE"), "", used, width) << '\n';
  for (const DiffRow& row : diff.rows) {
    const auto bytes = [&out](int64_t change) { out << cell(human_bytes, change, kWidth - 1, out); };
    bytes(row.change.bytes_at_peak);
    bytes(row.change.live_bytes);
    if (diff.leaks_scanned) bytes(row.change.leaked_bytes);
    bytes(row.change.total_bytes);
    const auto name = [&](size_t name_width) { return name_of_row(diff, row, name_width); };
    const bool is_site = diff.view.by == GroupBy::site && !row.is_other();
    const std::string_view via = is_site ? diff.report_of(row).profile.strings[row.latest().site->via] : "";
    out << cell(human_count, row.change.allocations, kWidth + 1, out) << place_after_figures(name, via, used, width)
        << '\n';
  }
}

}  // namespace

void render_text_diff(const Diff& diff, Output& out) {
  write_whole(diff, out);
  out << '\n';
  const std::string_view unit = kGroupNames[static_cast<size_t>(diff.view.by)];
  if (diff.rows.empty()) {
    out << fmt::format("no {} changed\n", unit);
  } else {
    write_rows(diff, out);
    if (diff.unchanged_rows != 0)
      out << '\n' << counted(static_cast<int64_t>(diff.unchanged_rows), unit) << " unchanged\n";
  }
  for (const std::string& caveat : diff.caveats) write_line(caveat, out);
}

}  // namespace heapmon
