#include "report/cli/profile_arguments.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "report/cli/latest_run.h"
#include "report/live/profile_of_pid.h"
#include "report/publish/merge_lock.h"
#include "report/store/locks.h"
#include "report/store/read.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/symbols/symbol_folders.h"

namespace heapmon::cli {
namespace {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_profile(const std::string& path) {
  try {
    read_process(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Other programs leave hidden companions that have a file's ending: macOS ._x.heapmon, and Emacs .#x.heapmon.
bool stands_for_profile(const std::filesystem::directory_entry& entry) {
  const std::string name = entry.path().filename();
  std::error_code unknown;
  return name.ends_with(kProfileSuffix) && !entry.is_directory(unknown) &&
         (!name.starts_with('.') || is_profile(entry.path()));
}

std::vector<std::string> profiles_in(const std::string& folder) {
  hold_off_merging(folder);
  std::vector<std::string> paths;
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(folder, failure), end; entry != end; entry.increment(failure)) {
    if (stands_for_profile(*entry)) paths.push_back(entry->path());
  }
  if (failure) throw system_failure("cannot read the folder " + folder, failure.value());
  std::ranges::sort(paths);
  return paths;
}

// The file itself, or the profile beside a CSV file. Empty if the argument names no single file.
std::string file_named_by(const std::string& argument) {
  if ((argument.ends_with(kProfileSuffix) && exists(argument)) || is_profile(argument)) return argument;
  for (const std::string_view ending : {".stacks.csv", ".intervals.csv", ".csv"}) {
    if (!argument.ends_with(ending)) continue;
    std::string path = argument.substr(0, argument.size() - ending.size());
    if (!path.ends_with(kProfileSuffix)) path += kProfileSuffix;
    if (exists(path)) return path;
  }
  return {};
}

void warn_of_later_run(const std::string& path) {
  if (!path.ends_with(kProfileSuffix)) return;
  const std::vector<std::string> latest = latest_run(path.substr(0, path.size() - kProfileSuffix.size()));
  try {
    if (latest.empty() || read_process(latest[0]).session == read_process(path).session) return;
    log::warn(fmt::format("{} is not the latest run with its prefix: {} is", path, latest[0]));
  } catch (const Error& error) {
    log::debug(error.what());  // It is told when the file is read, if it is.
  }
}

std::vector<std::string> paths_of(const std::string& argument) {
  std::error_code absent;
  const bool is_folder = std::filesystem::is_directory(argument, absent);
  if (is_folder) {
    if (std::vector<std::string> paths = profiles_in(argument); !paths.empty()) return paths;
  } else if (const std::string path = file_named_by(argument); !path.empty()) {
    warn_of_later_run(path);
    return {path};
  }
  // A prefix is often the name of the program, or of a folder, that lies beside its profiles.
  if (std::vector<std::string> paths = latest_run(argument); !paths.empty()) {
    if (paths.size() == 1 && paths[0] != argument + std::string(kProfileSuffix)) {
      log::info(fmt::format("the latest run of {} is {}", argument, paths[0]));
    }
    return paths;
  }
  if (is_folder) throw Error("the folder " + argument + " holds no .heapmon file");
  if (access(argument.c_str(), F_OK) == 0) return {argument};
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
      const bool was_there = stat(path.c_str(), &status) == 0;
      if (was_there && S_ISREG(status.st_mode)) await_watcher(path);
      if (stat(path.c_str(), &status) != 0) {
        if (was_there && path != argument) continue;  // It was a small child's.
        throw system_failure("cannot open " + path);
      }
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
  return {"PROFILE", "",
          "A .heapmon file, a folder of them, a prefix's latest run, or a profiled pid; several are merged",
          [&arguments](const std::string& argument) { arguments.push_back(argument); }, Arity::many};
}

Option symbols_option(std::vector<std::string>& folders) {
  // Read as the library reads it, since the same line may have set it for both.
  Settings settings;
  read_settings(environ, settings, nullptr, nullptr);
  folders = symbols::split_folders(settings.symbols.data());
  const auto add = [&folders](const std::string& list) {
    std::error_code problem;
    const bool is_one = std::filesystem::is_directory(list, problem);
    for (const std::string& folder : is_one ? std::vector{list} : symbols::split_folders(list)) {
      const std::filesystem::directory_iterator entries(folder, problem);
      if (problem) throw system_failure("cannot search " + folder + " for symbols", problem.value());
      folders.push_back(folder);
    }
  };
  return {"--symbols", "FOLDER",
          "Also search here for binaries and debug files, as in HEAPMON_SYMBOLS; may be repeated", add, Arity::many};
}

void add_load_options(Verb& verb, LoadOptions& options) {
  verb.options.push_back({"--skip", "GLOBS",
                          "Functions, files or libraries that are no sites; replaces the run's HEAPMON_SKIP",
                          [&options](const std::string& globs) { options.skip = globs; }});
  verb.options.push_back({"--own", "GLOBS",
                          "Functions, files or libraries that count as your own code; replaces the run's HEAPMON_OWN",
                          [&options](const std::string& globs) { options.own = globs; }});
  verb.options.push_back({"--suppressions", "FILE", "Leaks to leave out, in LeakSanitizer's syntax",
                          [&options](const std::string& path) { options.suppressions = path; }});
  verb.options.push_back(symbols_option(options.symbol_folders));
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
