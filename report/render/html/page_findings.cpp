#include "report/render/html/page_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/analysis/findings.h"
#include "report/analysis/resident.h"
#include "report/support/text.h"

namespace heapmon::page {
namespace {

constexpr size_t kMostOfAKind = 3;

std::span<const SiteFinding> first_few(std::span<const SiteFinding> sites) {
  return sites.first(std::min(sites.size(), kMostOfAKind));
}

std::vector<const TableRow*> largest_rows(const Table& table, int64_t Figures::*figure) {
  std::vector<const TableRow*> rows;
  for (const TableRow& row : table.rows) {
    if (!row.is_other && row.figures.*figure > 0) rows.push_back(&row);
  }
  std::ranges::stable_sort(rows, std::greater{}, [&](const TableRow* row) { return row->figures.*figure; });
  return rows;
}

std::string resident_text(const format::Resident& resident) {
  const ResidentPart largest = std::ranges::max(resident_parts(resident), {}, &ResidentPart::bytes);
  return fmt::format("{} is resident; the largest part is {}, {}", human_bytes(static_cast<int64_t>(resident.total)),
                     largest.label, human_bytes(largest.bytes));
}

struct Wording {
  int64_t Figures::*figure;
  std::string (*amount)(int64_t);
  std::string_view words;
};

constexpr std::array kChangeWordings{
    Wording{&Figures::leaked_bytes, human_bytes, "leaked"},
    Wording{&Figures::bytes_at_peak, human_bytes, "at the peak"},
    Wording{&Figures::live_bytes, human_bytes, "live"},
    Wording{&Figures::total_bytes, human_bytes, "in all"},
    Wording{&Figures::allocations, human_count, "allocations"},
};

void add_extremes(const Diff& diff, std::string_view tag, int sign, std::vector<Finding>& findings) {
  const auto first = static_cast<ptrdiff_t>(findings.size());
  for (const Wording& wording : kChangeWordings) {
    const auto size = [&](const DiffRow& row) {
      return row.is_other() ? 0 : sign * static_cast<double>(row.change.*wording.figure);
    };
    const auto row = std::ranges::max_element(diff.rows, {}, size);
    if (row == diff.rows.end() || size(*row) <= 0) continue;
    const Site* site = row->latest().site;
    const std::string text =
        fmt::format("{}{} {}", sign > 0 ? "+" : "", wording.amount(row->change.*wording.figure), wording.words);
    const auto known = std::ranges::find(findings.begin() + first, findings.end(), site, &Finding::site);
    if (known == findings.end()) {
      findings.push_back({tag, &diff.report_of(*row).profile, site, text});
    } else {
      known->text += ", " + text;
    }
  }
}

}  // namespace

std::vector<Finding> findings_of(const Report& report, const Table& sites) {
  std::vector<Finding> findings;
  const auto add = [&](std::string_view tag, const Site* site, std::string text) {
    findings.push_back({tag, &report.profile, site, std::move(text)});
  };
  const Findings found = find_findings(report, sites.view.memory_kind);
  for (const SiteFinding& leak : first_few(found.leaks)) {
    add("Leak", leak.site,
        fmt::format("{} in {} that nothing reaches", human_bytes(leak.figures.leaked_bytes),
                    counted(leak.figures.leaked_allocations, "block")));
  }
  for (const SiteFinding& site : first_few(found.growing)) {
    add("Growth", site.site,
        fmt::format("still growing by {}/s, with {} live", human_bytes(std::llround(site.growth_bytes_per_second)),
                    human_bytes(site.figures.live_bytes)));
  }
  if (const auto rows = largest_rows(sites, &Figures::bytes_at_peak); !rows.empty()) {
    const int64_t bytes = rows[0]->figures.bytes_at_peak;
    add("Peak", rows[0]->site,
        fmt::format("holds {}, {:.0f}% of the peak", human_bytes(bytes),
                    100 * static_cast<double>(bytes) / static_cast<double>(sites.summary.figures.bytes_at_peak)));
  }
  size_t hints = 0;
  for (const TableRow* row : largest_rows(sites, &Figures::total_bytes)) {
    if (!row->hint.empty() && row->growth_bytes_per_second <= 0 && hints++ < kMostOfAKind)
      add("Hint", row->site, row->hint);
  }
  if (sites.view.memory_kind != MemoryKind::heap) return findings;
  if (found.mapped.bytes_at_peak > sites.summary.peak_bytes && !found.mappings.empty()) {
    add("Mapped", found.mappings[0].site,
        fmt::format("maps {} besides the heap: see --kind mmap", human_bytes(found.mappings[0].figures.bytes_at_peak)));
  }
  const Process& process = report.profile.processes[report.profile.peak_process];
  if (is_resident_surprising(process)) add("Resident", nullptr, resident_text(process.resident));
  return findings;
}

std::vector<Finding> findings_of(const Diff& diff) {
  std::vector<Finding> findings;
  add_extremes(diff, "More", 1, findings);
  add_extremes(diff, "Less", -1, findings);
  return findings;
}

}  // namespace heapmon::page
