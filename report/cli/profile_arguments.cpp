#include "report/cli/profile_arguments.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "report/live/profile_of_pid.h"
#include "report/store/read.h"
#include "report/support/error.h"
#include "report/support/log.h"

namespace heapmon::cli {
namespace {

std::vector<std::string> profiles_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(folder, failure), end; entry != end; entry.increment(failure)) {
    if (entry->path().native().ends_with(kProfileSuffix)) paths.push_back(entry->path());
  }
  if (failure) throw system_failure("cannot read the folder " + folder, failure.value());
  if (paths.empty()) throw Error("the folder " + folder + " holds no .heapmon file");
  std::ranges::sort(paths);
  return paths;
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// People also name a profile by its prefix, or by a CSV file beside it.
std::string profile_meant_by(const std::string& argument) {
  for (const std::string_view ending : {".stacks.csv", ".intervals.csv", ".csv", ""}) {
    if (!argument.ends_with(ending) || (ending.empty() && exists(argument))) continue;
    std::string path = argument.substr(0, argument.size() - ending.size()).append(kProfileSuffix);
    if (exists(path)) return path;
  }
  return argument;
}

// No run overwrites another's files, so the name that was asked for may still be that of an earlier one.
void warn_of_later_run(const std::string& path) {
  if (!path.ends_with(kProfileSuffix)) return;
  const auto numbered = [&](int copy) {
    return fmt::format("{}.{}{}", path.substr(0, path.size() - kProfileSuffix.size()), copy, kProfileSuffix);
  };
  int copies = 1;
  while (exists(numbered(copies + 1))) ++copies;
  if (copies == 1) return;
  try {
    const Process named = read_process(path);
    const Process last = read_process(numbered(copies));
    if (last.session != named.session && last.start_realtime_ns > named.start_realtime_ns) {
      log::warn(fmt::format("{} is not the latest run with its prefix: {} is", path, last.path));
    }
  } catch (const Error& error) {
    log::debug(error.what());  // It is told when the file is read, if it is.
  }
}

std::vector<std::string> paths_of(const std::string& argument) {
  const std::string path = profile_meant_by(argument);
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) return profiles_in(path);
    warn_of_later_run(path);
    return {path};
  }
  const bool is_number = !argument.empty() && argument.find_first_not_of("0123456789") == std::string::npos;
  if (!is_number) throw system_failure("cannot open " + argument);
  return {profile_of_pid(parse_pid(argument))};
}

}  // namespace

std::vector<std::string> profile_paths(std::span<const std::string> arguments) {
  std::vector<std::string> paths;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const std::string& argument : arguments) {
    for (std::string& path : paths_of(argument)) {
      struct stat status {};
      if (stat(path.c_str(), &status) != 0) throw system_failure("cannot open " + path);
      if (seen.emplace(status.st_dev, status.st_ino).second) paths.push_back(std::move(path));
    }
  }
  return paths;
}

void refuse_to_overwrite_profile(const std::string& output) {
  struct stat status {};
  if (stat(output.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  try {
    read_process(output);
  } catch (const Error&) {
    return;
  }
  throw Error(output + " is a profile, which the report would overwrite: give -o another name");
}

Option profiles_argument(std::vector<std::string>& arguments) {
  return {"PROFILE", "", "A .heapmon file, a folder of them, or the pid of a process under heapmon; several are merged",
          [&arguments](const std::string& argument) { arguments.push_back(argument); }, Arity::many};
}

void add_load_options(Verb& verb, LoadOptions& options) {
  verb.options.push_back({"--skip", "GLOBS",
                          "Wrapper functions that are no sites, separated by commas; replaces the run's HEAPMON_SKIP",
                          [&options](const std::string& globs) { options.skip = globs; }});
  verb.options.push_back({"--suppressions", "FILE", "Leaks to leave out, in LeakSanitizer's syntax",
                          [&options](const std::string& path) { options.suppressions = path; }});
  verb.options.push_back(
      flag_option("--debuginfod", "Fetch missing symbols from the servers in DEBUGINFOD_URLS", options.debuginfod));
}

View ViewOptions::over(const View& defaults) const {
  return {by.value_or(defaults.by),     memory_kind.value_or(defaults.memory_kind),
          sort.value_or(defaults.sort), threshold_bytes.value_or(defaults.threshold_bytes),
          top.value_or(defaults.top),   defaults.scopes_by_time && !sort};
}

void add_view_options(Verb& verb, ViewOptions& options) {
  verb.options.insert(
      verb.options.end(),
      {choice_option("--by", "GROUP", "What a row stands for; site by default", kGroupNames,
                     [&options](uint64_t index) { options.by = static_cast<GroupBy>(index); }),
       choice_option("--kind", "KIND", "Which memory; heap by default", kMemoryKindNames,
                     [&options](uint64_t index) { options.memory_kind = static_cast<MemoryKind>(index); }),
       choice_option("--sort", "FIGURE", "Largest first; by default as the run's HEAPMON_SORT", kSortNames,
                     [&options](uint64_t index) { options.sort = static_cast<SortKey>(index); }),
       bytes_option("--threshold", "List a row when its total bytes are at least this",
                    [&options](uint64_t bytes) { options.threshold_bytes = bytes; }),
       count_option("--top", "List at most this many rows; 0 is all",
                    [&options](uint64_t count) { options.top = count; })});
}

}  // namespace heapmon::cli
