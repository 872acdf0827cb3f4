// The answers in words, for the exit summary and the text report.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "report/analysis/answers.h"
#include "report/analysis/findings.h"
#include "report/analysis/resident.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kListedSites = 20;
constexpr int64_t kNotableMappings = int64_t{16} << 20;
constexpr int64_t kNotableCopying = int64_t{1} << 20;

std::string aligned(const std::string& text, size_t width) {
  return std::string(width - std::min(width, text.size()), ' ') + text;
}

std::string blocks(int64_t bytes, int64_t count) { return human_bytes(bytes) + " in " + counted(count, "block"); }
std::string rate_of(const SiteFinding& site) { return human_bytes(std::llround(site.growth_bytes_per_second)) + "/s"; }

template <typename Line>
void list_sites(const std::vector<SiteFinding>& sites, Lines& lines, Line line_of) {
  for (size_t i = 0; i < std::min(sites.size(), kListedSites); ++i) lines.push_back(line_of(sites[i]));
  if (sites.size() > kListedSites) {
    lines.push_back("  and " + counted(static_cast<int64_t>(sites.size() - kListedSites), "more site"));
  }
}

std::string leak_headline(const Report& report, const Findings& found) {
  std::string line =
      found.leaks.empty() ? "no leaks" : "leaked " + blocks(found.leaked.leaked_bytes, found.leaked.leaked_allocations);
  int64_t suppressed = 0;
  for (const UsedSuppression& used : report.suppressed) suppressed = wrapping_sum(suppressed, used.allocations);
  return suppressed == 0 ? line : line + " (" + counted(suppressed, "block") + " suppressed)";
}

bool has_leak_verdict(const Table& table, const Findings& found) {
  return table.view.memory_kind == MemoryKind::heap && (table.summary.leaks_scanned || !found.leaks.empty());
}

// Runtimes reserve far more address space than they touch.
bool are_mappings_notable(const Report& report, const Table& table, const Findings& found) {
  const auto may_have_used_them = [](const Process& process) {
    const format::Resident& resident = process.resident;
    const uint64_t at_most = resident.program_mappings + (resident.peak - std::min(resident.peak, resident.total));
    return resident.total == 0 || at_most >= kNotableMappings / 2;
  };
  // Those of an unseen allocator are among the caveats.
  if (std::ranges::any_of(report.profile.processes, [](const Process& it) { return it.unseen.mapped_bytes != 0; }))
    return false;
  return table.view.memory_kind == MemoryKind::heap && found.mapped.bytes_at_peak >= kNotableMappings &&
         found.mapped.bytes_at_peak > table.summary.peak_bytes / 2 &&
         std::ranges::any_of(report.profile.processes, may_have_used_them);
}

std::string mappings_line(const Report& report, const Findings& found) {
  return "mapped " + human_bytes(found.mapped.bytes_at_peak) + " besides the heap" +
         (found.mappings.size() == 1 ? " at " : ", most at ") + short_place_of(report, *found.mappings.front().site) +
         " (--kind mmap)";
}

std::string resident_line(const format::Resident& resident) {
  std::vector<ResidentPart> parts = resident_parts(resident);
  std::ranges::stable_sort(parts, std::greater{}, &ResidentPart::bytes);
  const auto total = static_cast<int64_t>(resident.total);
  std::string line = "resident " + human_bytes(total);
  for (size_t i = 0; i < 3 && parts[i].bytes > total / 20; ++i) {
    line += (i == 0 ? ": " : ", ") + std::string(parts[i].label) + ' ' + human_bytes(parts[i].bytes);
  }
  return line;
}

void add_leak_section(const Report& report, const Findings& found, Lines& lines) {
  lines.insert(lines.end(), {"", "Leak scan: " + leak_headline(report, found)});
  list_sites(found.leaks, lines, [&](const SiteFinding& leak) {
    const Figures& figures = leak.figures;
    std::string line = aligned(human_bytes(figures.leaked_bytes), 12) +
                       aligned(counted(figures.leaked_allocations, "block"), 16) + "  " +
                       short_place_of(report, *leak.site);
    if (figures.indirectly_leaked_allocations == 0) return line;
    if (figures.indirectly_leaked_allocations == figures.leaked_allocations) return line + " (held by other leaks)";
    return line + " (" + human_count(figures.indirectly_leaked_allocations) + " held by other leaks)";
  });
  for (const UsedSuppression& used : report.suppressed) {
    lines.push_back("  suppressed " + blocks(used.bytes, used.allocations) + " by leak:" + valid_utf8(used.pattern));
  }
  if (const Figures& kept = found.kept_by_runtimes; kept.live_allocations > 0) {
    lines.push_back("  the C and C++ runtimes keep " + blocks(kept.live_bytes, kept.live_allocations) +
                    " for themselves");
  }
}

void add_growth_section(const Report& report, const Findings& found, Lines& lines) {
  lines.insert(lines.end(), {"", "Still growing:"});
  list_sites(found.growing, lines, [&](const SiteFinding& site) {
    const Figures& figures = site.figures;
    const double age = static_cast<double>(figures.live_age_ms) / 1000 / static_cast<double>(figures.live_allocations);
    return aligned(rate_of(site), 14) + "  " + short_place_of(report, *site.site) + ": " +
           blocks(figures.live_bytes, figures.live_allocations) + ", mean age " + human_seconds(age);
  });
}

void add_copying_section(const Report& report, const Table& table, Lines& lines) {
  std::vector<const TableRow*> rows;
  for (const TableRow& row : table.rows) {
    if (!row.is_other && row.site != nullptr && row.copied_bytes >= kNotableCopying) rows.push_back(&row);
  }
  if (rows.empty()) return;
  std::ranges::stable_sort(rows, std::greater{}, &TableRow::copied_bytes);
  rows.resize(std::min(rows.size(), kListedSites));
  lines.insert(lines.end(), {"", "Copied while growing:"});
  for (const TableRow* row : rows) {
    lines.push_back(aligned(human_bytes(row->copied_bytes), 12) + aligned(counted(row->growth_steps, "step"), 16) +
                    "  " + short_place_of(report, *row->site));
  }
}

void add_resident_section(const Process& process, Lines& lines) {
  const format::Resident& resident = process.resident;
  const auto bytes = [](uint64_t count) { return human_bytes(static_cast<int64_t>(count)); };
  lines.insert(lines.end(), {"", "Resident in " + label_of(process) +
                                     (process.ending == Ending::running ? " now: " : " at its end: ") +
                                     bytes(resident.total) + " (at most " + bytes(resident.peak) + ")"});
  for (const ResidentPart& part : resident_parts(resident)) {
    if (part.bytes != 0) lines.push_back(aligned(human_bytes(part.bytes), 12) + "  " + std::string(part.label));
  }
  if (resident.untouched_heap > std::max<uint64_t>(resident.total / 20, 1 << 20)) {
    lines.push_back("  " + bytes(resident.untouched_heap) +
                    " more of the live heap is not resident: untouched, or swapped out");
  }
  if (resident.from_outside != 0) lines.emplace_back("  measured from outside: the heap's parts are estimates");
}

std::string range_text(const SizeBucket& bucket) {
  if (bucket.smallest < 1024) return std::to_string(bucket.smallest) + '-' + std::to_string(bucket.largest) + " B";
  constexpr std::array kUnits{" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
  const auto unit = static_cast<size_t>(std::countr_zero(bucket.smallest) / 10);
  const uint64_t count = bucket.smallest >> (10 * unit);
  return std::to_string(count) + '-' + std::to_string(2 * count) + kUnits[unit];
}

}  // namespace

std::string sizes_text(const TableRow& row) {
  std::vector<SizeBucket> sizes = row.sizes;
  if (sizes.empty() || row.figures.allocations <= 0) return {};
  if (sizes.size() == 1) return range_text(sizes[0]);
  std::ranges::stable_sort(sizes, std::greater{}, &SizeBucket::allocations);
  const auto share = [&](const SizeBucket& bucket) {
    return 100 * static_cast<double>(bucket.allocations) / static_cast<double>(row.figures.allocations);
  };
  if (share(sizes[0]) < 25) return range_text(row.sizes.front()) + " to " + range_text(row.sizes.back());
  const auto text_of = [&](const SizeBucket& bucket) {
    return range_text(bucket) + ' ' + std::to_string(std::lround(share(bucket))) + '%';
  };
  return text_of(sizes[0]) + ", " + text_of(sizes[1]);
}

std::string lifetime_text(const Figures& figures) {
  if (figures.frees() <= 0) return {};
  const double seconds = static_cast<double>(figures.lifetime_ms) / 1000 / static_cast<double>(figures.frees());
  return seconds < 0.001 ? "< 1 ms" : human_seconds(seconds);
}

std::vector<std::string> answer_lines(const Report& report, const Table& table) {
  const Findings found = find_findings(report, table.view.memory_kind);
  Lines lines;
  if (has_leak_verdict(table, found)) {
    lines.push_back(leak_headline(report, found));
    if (!found.leaks.empty()) {
      lines.back() +=
          (found.leaks.size() == 1 ? " at " : ", most at ") + short_place_of(report, *found.leaks.front().site);
    }
  }
  if (!found.growing.empty()) {
    const SiteFinding& fastest = found.growing.front();
    lines.push_back("still growing by " + rate_of(fastest) + " at " + short_place_of(report, *fastest.site));
  }
  if (are_mappings_notable(report, table, found)) lines.push_back(mappings_line(report, found));
  const auto& processes = report.profile.processes;
  if (processes.size() == 1 && is_resident_surprising(processes[0]))
    lines.push_back(resident_line(processes[0].resident));
  for (std::string& line : lines) line = terminal_safe(line);
  return lines;
}

std::vector<std::string> answer_sections(const Report& report, const Table& table) {
  const Findings found = find_findings(report, table.view.memory_kind);
  Lines lines;
  if (has_leak_verdict(table, found)) add_leak_section(report, found, lines);
  if (!found.growing.empty()) add_growth_section(report, found, lines);
  if (table.view.by == GroupBy::site) add_copying_section(report, table, lines);
  // Processes share pages, so their resident sizes do not add up: only the largest is shown.
  const auto largest = std::ranges::max_element(report.profile.processes, {},
                                                [](const Process& process) { return process.resident.total; });
  const bool is_overview = table.view.by == GroupBy::site || table.view.by == GroupBy::process;
  if (is_overview && largest != report.profile.processes.end() && largest->resident.total > 0) {
    add_resident_section(*largest, lines);
  }
  if (are_mappings_notable(report, table, found))
    lines.insert(lines.end(), {"", "The program " + mappings_line(report, found)});
  for (std::string& line : lines) line = terminal_safe(line);
  return lines;
}

}  // namespace heapmon
