#include "report/render/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "report/analysis/coverage.h"
#include "report/analysis/unseen.h"
#include "report/model/unprofiled.h"
#include "report/support/text.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/names.h"

namespace heapmon {
namespace {

// The name of the nearest function outside `site` on the stack, unless that is the runtime's.
StringId named_caller(const Profile& profile, NodeId node, AddressId site) {
  while (node != 0 && profile.nodes[node].address != site) node = profile.nodes[node].parent;
  for (; node != 0; node = profile.nodes[node].parent) {
    const Address& address = profile.addresses[profile.nodes[node].address];
    if (address.frame_count == 0) continue;
    return symbols::is_runtime(profile, profile.modules[address.module]) ? 0 : profile.frames_of(address)[0].function;
  }
  return 0;
}

// It has the word "incomplete" exactly when is_incomplete() holds.
std::string accuracy_of(const Profile& profile, const Summary& summary) {
  bool is_missing = false;
  for (const Process& process : profile.processes) {
    if (const std::string unseen = what_is_unseen(process); !unseen.empty()) return "incomplete: " + unseen;
    is_missing |= !why_events_are_missing(process).empty() || has_unprofiled(process);
  }
  if (is_missing) return "incomplete";
  return fmt::format("{}{}", summary.sample_bytes != 0 ? "sampled estimate" : "exact",
                     is_incomplete(profile) ? " for an incomplete run" : "");
}

}  // namespace

std::string how_it_ended(const Process& process) {
  switch (process.ending) {
    case Ending::running:
      return "is still running";
    case Ending::exited:
      return fmt::format("exited {}", process.exit_status);
    case Ending::replaced_by_exec:
      return "called exec";
    case Ending::closed:
      return "closed its profile";
    case Ending::detached:
      return "was detached";
    case Ending::killed: {
      const char* name = sigabbrev_np(process.exit_status);
      return name != nullptr ? fmt::format("was killed by SIG{}", name)
                             : fmt::format("was killed by signal {}", process.exit_status);
    }
    default:
      return "was cut short";
  }
}

std::string headline(const Report& report, const Table& table) {
  const std::vector<Process>& processes = report.profile.processes;
  const Summary& summary = table.summary;
  const std::string duration = human_seconds(static_cast<double>(summary.duration_ms) / 1e3);
  const std::string accuracy = accuracy_of(report.profile, summary);
  if (processes.size() > 1) {
    return fmt::format("{} merged, the longest ran {}, {}", counted(process_count(processes), "process", "processes"),
                       duration, accuracy);
  }
  const Process& process = processes[0];
  const bool is_usual = process.allocator.empty() || process.allocator == "glibc";
  return fmt::format("{} {} after {}{}, {}", label_of(process), how_it_ended(process), duration,
                     is_usual ? "" : " on " + process.allocator, accuracy);
}

std::string totals_line(const Report& report, const Table& table) {
  const Summary& summary = table.summary;
  const Figures& figures = summary.figures;
  std::string_view moment = summary.ending == Ending::running ? "now" : "at the end";
  if (summary.ending == Ending::exited) moment = "at exit";
  return fmt::format(
      "{} {}, live {} {}, {}, {} in all", report.profile.processes.size() > 1 ? "largest peak of one process" : "peak",
      bytes_with_error(summary.peak_bytes, figures.peak_variance), moment,
      bytes_with_error(figures.live_bytes, figures.live_variance),
      counted(figures.allocations, table.view.memory_kind == MemoryKind::mappings ? "mapping" : "allocation"),
      bytes_with_error(figures.total_bytes, figures.total_variance));
}

std::string place_of(const Profile& profile, const Site& site, size_t function_width) {
  const bool is_named = profile.addresses[site.address].frame_count != 0;
  std::string function = is_named ? symbols::abbreviated(site.function, function_width) : site.function;
  // Code that the optimiser merged from several lines has none.
  const std::string_view file = base_name(profile.strings[site.file]);
  if (site.file != 0)
    return site.line != 0 ? fmt::format("{}:{} {}", file, site.line, function) : fmt::format("{} {}", file, function);
  const std::string_view module = profile.strings[site.module];
  if (module.empty() || site.function.starts_with(std::string(module) + "+0x")) return function;
  return fmt::format("{} ({})", function, module);
}

std::string place_of(const Profile& profile, const TableRow& row, size_t function_width) {
  std::string place = place_of(profile, *row.site, function_width);
  if (profile.addresses[row.site->address].frame_count != 0) return place;
  std::map<StringId, int64_t> bytes_under{{0, 0}};
  for (const RowId member : row.members) {
    const Row& stack = profile.rows[member];
    int64_t& bytes = bytes_under[named_caller(profile, stack.node, row.site->address)];
    bytes = wrapping_sum(bytes, stack.figures.total_bytes);
  }
  const auto [caller, bytes] = *std::ranges::max_element(bytes_under, {}, [](const auto& each) { return each.second; });
  if (caller == 0 || bytes <= row.figures.total_bytes / 2) return place;
  return fmt::format("{} ({}under {})", place, bytes < row.figures.total_bytes ? "mostly " : "",
                     symbols::abbreviated(profile.strings[caller], function_width));
}

std::string brief_type(std::string_view types, size_t width) {
  constexpr std::string_view kOthers = " + others";
  const size_t second = types.find(" + ");
  if (text_width(types) <= width || second == std::string_view::npos) return symbols::abbreviated(types, width);
  return symbols::abbreviated(types.substr(0, second), width - kOthers.size()).append(kOthers);
}

std::string bytes_with_error(int64_t bytes, float variance) {
  const int64_t margin = margin_of_error(variance);
  if (margin == 0 || bytes <= 0) return human_bytes(bytes);
  return fmt::format("{} ±{:.0f}%", human_bytes(bytes),
                     std::ceil(100 * static_cast<double>(margin) / static_cast<double>(bytes)));
}

}  // namespace heapmon
