#include "report/analysis/coverage.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/analysis/unseen.h"
#include "report/model/unprofiled.h"
#include "report/support/text.h"

namespace heapmon {

std::string why_events_are_missing(const Process& process) {
  const uint64_t lost = process.statistics[format::Statistic::lost_events];
  if (lost != 0) return "lost " + counted(static_cast<int64_t>(lost), "event");
  if ((process.gaps & format::kGapOutOfMemory) != 0) return "left heapmon no memory to track some blocks";
  if ((process.gaps & format::kGapSanitizer) != 0) return "ran under a sanitizer, which hides its allocations";
  if (const std::string unseen = what_is_unseen(process); !unseen.empty()) return "has " + unseen;
  if ((process.gaps & format::kGapsInHooks) != 0) return "has an allocator that heapmon cannot see in full";
  return {};
}

std::string why_run_is_partial(const Process& process) {
  if (process.ending == Ending::killed) return fmt::format("was killed by signal {}", process.exit_status);
  if (process.ending == Ending::cut_short) return "was cut short";
  if (process.ending == Ending::detached || (process.gaps & format::kGapAttached) != 0) {
    return "was recorded only while heapmon was attached";
  }
  if (process.ending == Ending::closed) return "closed its profile before it ended";
  if (!process.is_collecting || (process.gaps & format::kGapPaused) != 0) return "had its collection paused";
  if (process.generation != 0 || (process.gaps & format::kGapCleared) != 0) return "had its figures cleared";
  if (has_unprofiled(process)) return "could not profile " + list_unprofiled({&process, 1});
  return {};
}

bool is_incomplete(const Profile& profile) {
  return std::ranges::any_of(profile.processes, [](const Process& process) {
    return !why_events_are_missing(process).empty() || !why_run_is_partial(process).empty();
  });
}

}  // namespace heapmon
