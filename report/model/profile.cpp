#include "report/model/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

namespace heapmon {
namespace {

int incompleteness(Ending ending) {
  constexpr std::array kOrder{Ending::replaced_by_exec, Ending::exited, Ending::closed,   Ending::detached,
                              Ending::running,          Ending::killed, Ending::cut_short};
  return static_cast<int>(std::ranges::find(kOrder, ending) - kOrder.begin());
}

}  // namespace

Scope& Scope::operator+=(const Scope& more) {
  calls += more.calls;
  nanoseconds += more.nanoseconds;
  for (size_t i = 0; i < by_call.size(); ++i) {
    by_call[i].calls += more.by_call[i].calls;
    by_call[i].nanoseconds += more.by_call[i].nanoseconds;
    by_call[i].bytes += more.by_call[i].bytes;
  }
  return *this;
}

Summary summarize(const Profile& profile, MemoryKind memory_kind) {
  Summary summary;
  if (profile.processes.empty()) return summary;
  summary.leaks_scanned = true;
  summary.ending = profile.processes[0].ending;
  const MemoryTotals* largest = &profile.processes[0].of(memory_kind);
  for (const Process& process : profile.processes) {
    const MemoryTotals& totals = process.of(memory_kind);
    summary.figures += totals.figures;
    if (totals.peak_bytes > largest->peak_bytes) largest = &totals;
    const uint64_t start_ms = (process.gaps & format::kGapAttached) != 0 ? process.cleared_ms : 0;
    summary.duration_ms = std::max(summary.duration_ms, process.end_ms - std::min(start_ms, process.end_ms));
    summary.sample_bytes = std::max(summary.sample_bytes, process.settings.sample_bytes);
    summary.gaps |= process.gaps;
    summary.leaks_scanned = summary.leaks_scanned && process.leaks_scanned;
    if (incompleteness(process.ending) > incompleteness(summary.ending)) summary.ending = process.ending;
    for (size_t i = 0; i < summary.statistics.values.size(); ++i) {
      summary.statistics.values[i] += process.statistics.values[i];
    }
  }
  summary.peak_bytes = largest->peak_bytes;
  // A smaller process may truly have been the largest.
  for (const Process& process : profile.processes) {
    const MemoryTotals& totals = process.of(memory_kind);
    summary.peak_error = std::max(summary.peak_error, totals.peak_bytes - summary.peak_bytes + totals.peak_error);
  }
  summary.figures.bytes_at_peak = largest->figures.bytes_at_peak;
  summary.figures.peak_variance = largest->figures.peak_variance;
  summary.lost_events = summary.statistics[format::Statistic::lost_events];
  return summary;
}

int64_t process_count(std::span<const Process> processes) {
  uint64_t count = 0;
  for (const Process& process : processes) count += std::max<uint64_t>(process.merged_processes, 1);
  return static_cast<int64_t>(count);
}

bool is_mere_wrapper(const Process& process) {
  const auto bytes = static_cast<uint64_t>(process.of(MemoryKind::heap).figures.total_bytes);
  return process.ending == Ending::replaced_by_exec && bytes < process.settings.threshold_bytes &&
         process.unprofiled.empty();
}

uint64_t milliseconds_since_start(const Process& process) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const uint64_t now_ns = static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
  return now_ns > process.start_monotonic_ns ? (now_ns - process.start_monotonic_ns) / 1'000'000 : 0;
}

std::string_view name_of(Ending ending) {
  constexpr std::array kNames{"running", "exited", "replaced_by_exec", "closed", "detached", "cut_short", "killed"};
  return kNames.at(static_cast<size_t>(ending));
}

std::string_view name_of(Mark mark) {
  constexpr std::array kNames{"",         "(truncated)", "(no unwind data)", "(overflow)",
                              "(folded)", "(folded)",    "(recursion)",      "(unloaded module)"};
  return kNames.at(static_cast<size_t>(mark));
}

std::string_view name_of(Language language) {
  constexpr std::array kNames{"", "C", "C++", "Rust", "other"};
  return kNames.at(static_cast<size_t>(language));
}

std::string label_of(const Process& process) {
  if (process.merged_processes != 0) return fmt::format("{}[{} merged]", process.program, process.merged_processes);
  return fmt::format("{}[{}]", process.program, process.pid);
}

}  // namespace heapmon
