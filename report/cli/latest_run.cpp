#include "report/cli/latest_run.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string_view>

#include "report/publish/descendant_profiles.h"
#include "report/publish/kept_children.h"
#include "report/publish/merge_lock.h"
#include "report/store/read.h"
#include "report/support/error.h"
#include "report/support/text.h"

namespace heapmon::cli {
namespace {

namespace fs = std::filesystem;

// Whether heapmon could have made `name` from `stem`, by adding numbers.
bool is_numbered(std::string_view name, std::string_view stem) {
  if (!name.starts_with(stem) || !name.ends_with(kProfileSuffix)) return false;
  if (name.size() < stem.size() + kProfileSuffix.size() + 2) return false;
  name.remove_prefix(stem.size());
  name.remove_suffix(kProfileSuffix.size());
  return name.starts_with('.') && name.find_first_not_of(".0123456789") == std::string_view::npos;
}

bool is_merged(std::string_view name, std::string_view stem) {
  const std::string merged = std::string(stem) + std::string(kMergedInfix);
  return name == merged + std::string(kProfileSuffix) || is_numbered(name, merged);
}

std::vector<std::string> candidates(const std::string& prefix, const std::string& stem) {
  const std::string folder = prefix.substr(0, prefix.size() - stem.size());
  hold_off_merging(folder);
  std::vector<std::string> paths;
  std::error_code ignored;  // A folder that cannot be listed may still let its files be opened.
  if (std::string plain = prefix + std::string(kProfileSuffix); fs::exists(plain, ignored)) paths.push_back(plain);
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, ignored), end; entry != end;
       entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    if (is_numbered(name, stem) || is_merged(name, stem)) paths.push_back(folder + name);
  }
  return paths;
}

fs::file_time_type modified(const std::string& path) {
  std::error_code gone;
  return fs::last_write_time(path, gone);
}

}  // namespace

std::vector<std::string> latest_run(const std::string& prefix) {
  const std::string stem(base_name(prefix));
  if (stem.empty()) return {};
  std::map<uint64_t, std::vector<Process>> runs;
  std::optional<std::string> unreadable;
  for (const std::string& path : candidates(prefix, stem)) {
    try {
      bool is_compact = false;
      Process process = read_process(path, &is_compact);
      const bool is_snapshot = is_compact && process.ending == Ending::running;
      const bool is_plain = !is_numbered(base_name(path), stem);
      if (is_merged(base_name(path), stem) && process.merged_processes == 0) continue;
      // A number may also be the user's own, as in the prefixes app.1 and rank.%q{RANK}.
      if (is_plain || (!is_snapshot && is_asked_for(stem, process))) runs[process.session].push_back(process);
    } catch (const Error&) {
      if (!unreadable || modified(path) > modified(*unreadable)) unreadable = path;
    }
  }

  std::vector<Process> latest;
  for (auto& [session, processes] : runs) {
    std::ranges::stable_sort(processes, {}, &Process::start_realtime_ns);
    if (latest.empty() || processes[0].start_realtime_ns > latest[0].start_realtime_ns) latest = processes;
  }
  const auto is_older = [&](const Process& process) { return modified(process.path) <= modified(*unreadable); };
  if (unreadable && std::ranges::all_of(latest, is_older)) return {*unreadable};
  if (!std::ranges::all_of(latest, is_mere_wrapper)) std::erase_if(latest, is_mere_wrapper);
  std::vector<std::string> paths(latest.size());
  std::ranges::transform(latest, paths.begin(), &Process::path);
  return paths;
}

}  // namespace heapmon::cli
