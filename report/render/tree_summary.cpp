#include "report/render/tree_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "report/analysis/answers.h"
#include "report/analysis/caveats.h"
#include "report/analysis/grouping.h"
#include "report/render/exit_summary.h"
#include "report/render/text_grid.h"
#include "report/render/wording.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kMostTreeLines = 15;
constexpr size_t kMostPrograms = 8;
constexpr size_t kFewestSites = 3;
constexpr size_t kMostTreeSites = 5;
constexpr size_t kNameWidth = 48;

struct Program {
  std::string name;
  int64_t processes = 0;
  int64_t peak_bytes = 0;
  float peak_variance = 0;
  Figures figures;

  void add(const Program& more) {
    processes += more.processes;
    figures += more.figures;
    if (more.peak_bytes <= peak_bytes) return;
    peak_bytes = more.peak_bytes;
    peak_variance = more.peak_variance;
  }
};

// The highest peak first; the last may stand for all the rest.
std::vector<Program> programs_of(const Profile& profile) {
  std::map<std::string, Program> by_name;
  for (const Process& process : profile.processes) {
    const MemoryTotals& heap = process.of(MemoryKind::heap);
    Program& program = by_name.try_emplace(process.program).first->second;
    program.name = process.program;
    program.add({"", process_count({&process, 1}), heap.peak_bytes, heap.figures.peak_variance, heap.figures});
  }
  std::vector<Program> programs;
  programs.reserve(by_name.size());
  for (auto& entry : by_name) programs.push_back(std::move(entry.second));
  std::ranges::stable_sort(programs, std::greater{}, &Program::peak_bytes);
  if (programs.size() > kMostPrograms) {
    Program& rest = programs[kMostPrograms - 1];
    for (const Program& program : std::span(programs).subspan(kMostPrograms)) rest.add(program);
    rest.name = fmt::format("({} more programs)", programs.size() - kMostPrograms + 1);
    programs.resize(kMostPrograms);
  }
  return programs;
}

Lines program_lines(const Profile& profile, size_t width) {
  TextGrid grid({{.heading = "LARGEST PEAK", .is_number = true},
                 {.heading = "IN ALL", .is_number = true, .note_turn = 2},
                 {.heading = "ALLOCATIONS", .is_number = true, .note_turn = 1},
                 {.heading = "PROCESSES", .is_number = true, .note_turn = 3},
                 {.heading = "PROGRAM", .least_width = 24, .most_width = kNameWidth}});
  for (const Program& program : programs_of(profile)) {
    grid.add({TextGrid::plain(bytes_with_error(program.peak_bytes, program.peak_variance)),
              TextGrid::plain(bytes_with_error(program.figures.total_bytes, program.figures.total_variance)),
              TextGrid::plain(human_count(program.figures.allocations)),
              TextGrid::plain(human_count(program.processes)), TextGrid::plain(program.name)});
  }
  return grid.lines(width);
}

std::string wrote_line(const Profile& profile, const Process& largest, std::string_view path) {
  if (path.starts_with(largest.start_folder + '/')) path.remove_prefix(largest.start_folder.size() + 1);
  const size_t others = profile.processes.size() - 1;
  return fmt::format("wrote {}{}{}", path, others > 0 ? fmt::format(" and {} more", others) : "",
                     largest.settings.threshold_bytes != 0 ? " (children under the threshold are left out)" : "");
}

}  // namespace

std::string tree_summary(const Process& first, const Report& all, const Report& largest, std::string_view csv_path,
                         const Output& terminal) {
  const size_t width = terminal.width();
  const Table merged = make_table(all, all.view);
  const Process& largest_process = largest.profile.processes[0];
  Lines notes = answer_lines(all, merged);
  std::ranges::move(caveats(all, merged), std::back_inserter(notes));
  if (!csv_path.empty()) notes.push_back(wrote_line(all.profile, largest_process, csv_path));

  Lines lines = program_lines(all.profile, width);
  const size_t room = kMostTreeLines - std::min(kMostTreeLines, lines.size() + notes.size() + 3);
  View view = largest.view;
  view.top = largest_process.settings.top;
  view.threshold_bytes = largest_process.settings.threshold_bytes;
  const Lines sites = summary_site_lines(largest.profile, make_table(largest, view),
                                         std::clamp(room, kFewestSites, kMostTreeSites), width);
  if (!sites.empty()) {
    lines.push_back(wrapped(fmt::format("  in {}, the largest:", terminal_safe(label_of(largest_process))), width));
  }
  lines.insert(lines.end(), sites.begin(), sites.end());
  for (const std::string& note : notes) lines.push_back(wrapped("  " + terminal_safe(note), width));

  const std::string title = wrapped(
      terminal_safe(fmt::format("heapmon: {} {}; {}", label_of(first), how_it_ended(first), headline(all, merged))),
      width);
  return fmt::format("{}\n{}\n", terminal.wants_colour() ? fmt::format("\x1b[1m{}\x1b[0m", title) : title,
                     join(lines, "\n"));
}

}  // namespace heapmon
