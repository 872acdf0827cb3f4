#include "report/analysis/unseen.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/host/allocators.h"
#include "report/analysis/findings.h"
#include "report/analysis/resident.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

// Less than these is within what a correct count leaves unexplained.
constexpr uint64_t kNotableBesideCount = uint64_t{8} << 20, kNotableRemainder = uint64_t{16} << 20;
constexpr size_t kUnseenSites = 3;

std::string amount_of(uint64_t bytes) { return human_bytes(static_cast<int64_t>(bytes)); }

uint64_t unexplained_bytes(const format::Resident& resident) {
  return resident.total != 0 ? static_cast<uint64_t>(std::max<int64_t>(resident_parts(resident).back().bytes, 0)) : 0;
}

// 0 if the process has no such allocator.
uint64_t bytes_in_unseen_allocator(const Process& process) {
  const format::Resident& resident = process.resident;
  if (process.unseen.mapped_bytes == 0) return 0;
  uint64_t bytes = resident.uncounted_heap != 0 ? resident.uncounted_heap : process.unseen.mapped_bytes;
  if (resident.uncounted_heap == 0 && resident.total != 0) {
    bytes = std::clamp<uint64_t>(resident.program_mappings + unexplained_bytes(resident), 1, bytes);
  }
  // An allocator whose exports are counted may be this one, under no name.
  return process.allocator != kUnknownAllocatorInProgram || bytes >= kNotableBesideCount ? bytes : 0;
}

bool has_unexplained_memory(const Process& process) {
  const format::Resident& resident = process.resident;
  // From outside, and for mappings that are older than an attach, the owner often does not show.
  const bool knows_owners =
      (process.gaps & format::kGapAttached) == 0 &&
      (resident.from_outside == 0 || (process.allocator == kGlibcAllocator.name && resident.allocator_known != 0));
  return knows_owners &&
         unexplained_bytes(resident) > std::max(kNotableRemainder, (resident.total - resident.heapmon) / 4);
}

}  // namespace

std::string what_is_unseen(const Process& process) {
  const format::Resident& resident = process.resident;
  if (const uint64_t bytes = bytes_in_unseen_allocator(process); bytes != 0) {
    return fmt::format("{} {} unseen, in {} inside {}", resident.total != 0 ? "about" : "up to", amount_of(bytes),
                       process.unseen.allocator, process.unseen.module);
  }
  if (resident.uncounted_heap != 0)
    return fmt::format("about {} unseen, in the allocator by its own statistics", amount_of(resident.uncounted_heap));
  if (resident.overcounted_heap != 0)
    return fmt::format("at least {} counted as live that the allocator has freed",
                       amount_of(resident.overcounted_heap));
  if (has_unexplained_memory(process)) {
    return fmt::format("about {} unseen, in resident memory that no recorded call explains",
                       amount_of(unexplained_bytes(resident)));
  }
  return {};
}

std::vector<std::string> unseen_lines(const Report& report) {
  const std::vector<Process>& processes = report.profile.processes;
  const auto shown = std::ranges::max_element(processes, {}, [](const Process& process) {
    return std::pair(!what_is_unseen(process).empty(), process.resident.total);
  });
  if (shown == processes.end() || what_is_unseen(*shown).empty()) return {};
  const std::string line = (processes.size() > 1 ? label_of(*shown) + ": " : "") + what_is_unseen(*shown);
  if (bytes_in_unseen_allocator(*shown) == 0)
    return {line + ": the program reaches its memory in a way that heapmon cannot hook"};

  std::vector<std::string> lines{line + ": its calls could not be hooked, as when it is inlined (-flto) or stripped"};
  const std::vector<SiteFinding> sites = find_findings(report, MemoryKind::heap).mappings;
  for (const SiteFinding& site : std::span(sites).first(std::min(sites.size(), kUnseenSites))) {
    if (site.figures.bytes_at_peak < sites.front().figures.bytes_at_peak / 100) break;
    lines.push_back(fmt::format("  {} mapped for {}{}", human_bytes(site.figures.bytes_at_peak),
                                short_place_of(report, *site.site),
                                &site == &sites.front() ? " (--kind mmap lists all such lines)" : ""));
  }
  return lines;
}

}  // namespace heapmon
