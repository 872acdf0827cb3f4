#include "report/publish/kept_children.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <tuple>

#include "core/os/signals.h"
#include "report/analysis/grouping.h"
#include "report/analysis/load.h"
#include "report/analysis/shrink.h"
#include "report/analysis/unseen.h"
#include "report/model/merge.h"
#include "report/publish/descendant_profiles.h"
#include "report/publish/merge_lock.h"
#include "report/publish/own_files.h"
#include "report/publish/rotation.h"
#include "report/render/csv.h"
#include "report/store/compact.h"
#include "report/store/read.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/proc.h"

namespace heapmon {
namespace {

// A child's exit waits for this, so it leaves what keeps coming to the children after it.
constexpr int kMostMergeRounds = 4;
// A command that reads the folder may never end, as when it writes to a pager.
constexpr size_t kMostHeldBackByReaders = 256;

std::string prefix_of(const std::string& path) { return path.substr(0, path.size() - kProfileSuffix.size()); }

// An exec may still fail, and its process then takes the profile up again.
bool has_ended_for_good(const Process& process) {
  return process.ending == Ending::replaced_by_exec
             ? access(proc_folder(static_cast<int>(process.pid)).c_str(), F_OK) != 0
             : process.ending != Ending::running;
}

struct MergePlan {
  std::vector<const FoundProfile*> merged, surplus;
};

MergePlan plan_merge(const std::vector<const FoundProfile*>& profiles, uint64_t keep) {
  MergePlan plan;
  const uid_t user = geteuid();
  for (const FoundProfile* found : profiles) {
    const Process& process = found->process;
    if (!found->is_compact || process.is_first || (user != 0 && found->status.st_uid != user)) continue;
    if (process.merged_processes != 0) {
      // With another name it is the user's copy.
      const std::string_view name = without_numbers(base_name(prefix_of(process.path)));
      if (name.ends_with(kMergedInfix.substr(1))) plan.merged.push_back(found);
    } else if (has_ended_for_good(process) && has_given_name(process)) {
      plan.surplus.push_back(found);
    }
  }
  std::ranges::sort(plan.surplus, {}, [](const FoundProfile* found) {
    const MemoryTotals& heap = found->process.of(MemoryKind::heap);
    return std::tuple(heap.peak_bytes, heap.figures.total_bytes, found->process.start_monotonic_ns);
  });
  plan.surplus.resize(plan.surplus.size() - std::min<uint64_t>(plan.surplus.size(), keep));
  return plan;
}

std::string name_merged_profile(const Process& child) {
  const std::string prefix = prefix_of(child.path);
  const std::string_view name = base_name(prefix);
  std::string stem = "." + std::string(name) + ".";
  stem.erase(std::min(stem.rfind(fmt::format(".{}.", child.pid)), stem.size() - 1));
  stem = prefix.substr(0, prefix.size() - name.size()) + (stem + std::string(kMergedInfix)).substr(1);
  for (int copy = 1;; ++copy) {
    std::string path = fmt::format("{}{}{}", stem, copy == 1 ? "" : fmt::format(".{}", copy), kProfileSuffix);
    if (struct stat status{}; lstat(path.c_str(), &status) != 0) return path;
  }
}

void remove_companions(const Process& process) {
  const std::string prefix = prefix_of(process.path);
  for (const format::Companion* file : {&format::kSitesFile, &format::kStacksFile, &format::kIntervalsFile,
                                        &format::kScopesFile, &format::kIntervalStateFile}) {
    const std::string path = existing_companion(prefix, *file);
    if (path.empty()) continue;
    if (file == &format::kIntervalsFile || file == &format::kScopesFile) remove_archives(path, *file);
    unlink(path.c_str());
  }
  // No other process will use a folder that is named after this one. It goes only if it is empty.
  const std::string pid = std::to_string(process.pid);
  std::filesystem::path folder = std::filesystem::path(process.path).parent_path();
  if (output_folder_levels(process).find("%p") == std::string::npos) return;
  for (; folder.native().find(pid) != std::string::npos && rmdir(folder.c_str()) == 0; folder = folder.parent_path()) {
  }
}

void write_merged_sites(Profile profile, const std::string& path) {
  const Settings settings = profile.processes[0].settings;
  const Report report = make_report(std::move(profile));
  const Table sites =
      make_table(report, {.sort = settings.sort, .threshold_bytes = settings.threshold_bytes, .top = settings.top});
  replace_companion(prefix_of(path), format::kSitesFile, [&](Output& out) { write_csv(report, sites, out); });
}

Profile sum_of_children(Profile merged) {
  // The resident size is the evidence of memory that went unseen, which must not be lost with a smaller child.
  const Process witness = *std::ranges::max_element(merged.processes, {}, [](const Process& process) {
    return std::pair(!what_is_unseen(process).empty(), process.resident.total);
  });
  Profile sum = as_one_process(std::move(merged));
  Process& process = sum.processes[0];
  process.resident = witness.resident;
  process.unseen = witness.unseen;
  process.allocator = witness.allocator;
  return shrunk(std::move(sum));
}

// Returns whether anything was merged.
bool carry_out(const MergePlan& plan) {
  Merger merger;
  std::vector<const Process*> parts;
  std::string path;
  unsigned mode = DEFFILEMODE;
  for (const auto* list : {&plan.merged, &plan.surplus}) {
    for (const FoundProfile* found : *list) {
      const Process& process = found->process;
      // A file that could not be removed would count twice.
      if (access(std::filesystem::absolute(process.path).parent_path().c_str(), W_OK) != 0) continue;
      try {
        merger.add(read_profile(process.path));
      } catch (const Error& error) {
        log::debug(error.what());  // It stays, for a report on the folder to complain of.
        continue;
      }
      if (path.empty()) path = process.merged_processes != 0 ? process.path : name_merged_profile(process);
      parts.push_back(&process);
      mode &= found->status.st_mode;
    }
  }
  std::erase_if(parts, [&](const Process* part) { return part->path == path; });
  if (parts.empty()) return false;
  Profile sum = sum_of_children(merger.take());
  Output encoded;
  write_compact(sum, encoded);
  {
    // In between, the children count twice.
    const SignalsBlocked blocked;
    replace_file(
        path, [&](Output& out) { out << encoded.text(); }, mode);
    for (const Process* part : parts) unlink(part->path.c_str());
  }
  for (const Process* part : parts) remove_companions(*part);
  write_merged_sites(std::move(sum), path);
  return true;
}

void merge_surplus(const Process& finished) {
  const uint64_t keep = finished.settings.keep;
  SessionProfiles session(finished);
  // Nobody comes after the first process.
  const std::chrono::milliseconds patience(finished.is_first ? 5000 : 5);
  for (int round = 0; round < kMostMergeRounds; ++round) {
    const size_t surplus = plan_merge(session.look(keep + 1), keep).surplus.size();
    if (surplus == 0) return;
    const Descriptor lock = lock_for_merging(session.folder(), patience, surplus <= kMostHeldBackByReaders);
    if (!lock) return;
    const MergePlan plan = plan_merge(session.look(), keep);
    if (!plan.surplus.empty() && !carry_out(plan)) return;
  }
}

}  // namespace

void limit_kept_children(const Process& finished) {
  if (finished.settings.keep == 0 || !finished.settings.follow) return;
  try {
    merge_surplus(finished);
  } catch (const std::exception& failure) {
    log::warn(fmt::format("cannot merge the children beyond HEAPMON_KEEP: {}", failure.what()));
  }
}

}  // namespace heapmon
