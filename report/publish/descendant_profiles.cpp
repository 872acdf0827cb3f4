#include "report/publish/descendant_profiles.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "report/store/read.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

std::string stem_of_profile(const Process& process) {
  const std::string_view name = base_name(process.path);
  return std::string(name.substr(0, name.size() - (name.ends_with(kProfileSuffix) ? kProfileSuffix.size() : 0)));
}

// The last part of an output pattern, with "*" for each placeholder but the pid.
std::string name_glob(std::string_view pattern, const std::string& pid) {
  pattern = base_name(pattern);
  for (const std::string_view ending : {std::string_view(".csv"), kProfileSuffix}) {
    if (pattern.size() > ending.size() && pattern.ends_with(ending)) {
      pattern.remove_suffix(ending.size());
      break;
    }
  }
  std::string glob;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%' || ++i == pattern.size() || pattern[i] == '%') {
      glob += {'\\', pattern[std::min(i, pattern.size() - 1)]};
    } else {
      glob += pattern[i] == 'p' ? pid : "*";
      if (pattern[i] == 'q') i = std::min(pattern.find('}', i), pattern.size());
    }
  }
  return glob;
}

// Empty if it does not end in a dot and digits.
std::string_view before_number(std::string_view stem) {
  const size_t dot = stem.find_last_not_of("0123456789");
  return dot != std::string_view::npos && dot + 1 < stem.size() && stem[dot] == '.' ? stem.substr(0, dot) : "";
}

void list_profiles(const std::string& folder, size_t levels, std::vector<std::string>& paths) {
  std::error_code ignored;
  for (std::filesystem::directory_iterator entry(folder.empty() ? "." : folder, ignored), end; entry != end;
       entry.increment(ignored)) {
    const std::string path = folder + entry->path().filename().native();
    if (levels == 0 && path.ends_with(kProfileSuffix)) paths.push_back(path);
    if (levels != 0 && entry->is_directory(ignored)) list_profiles(path + '/', levels - 1, paths);
  }
}

auto version_of(const struct stat& status) {
  return std::tuple(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ino, status.st_size);
}

// Some file systems round their times down.
time_t start_of(const Process& first) { return static_cast<time_t>(first.start_realtime_ns / 1'000'000'000) - 2; }

}  // namespace

SessionProfiles::SessionProfiles(const Process& member)
    : session_(member.session),
      run_start_(member.is_first ? start_of(member) : 0),
      folder_(member.path.substr(0, member.path.size() - base_name(member.path).size())) {
  const auto wanted = static_cast<size_t>(std::ranges::count(output_folder_levels(member), '/'));
  for (; levels_ < wanted && folder_.size() > 1; ++levels_) folder_.erase(folder_.rfind('/', folder_.size() - 2) + 1);
}

std::vector<const FoundProfile*> SessionProfiles::look(size_t least) {
  std::vector<std::string> paths;
  list_profiles(folder_, levels_, paths);
  if (paths.size() < least) return {};
  std::vector<std::pair<struct stat, const std::string*>> files;
  for (const std::string& path : paths) {
    if (struct stat status{}; lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      files.emplace_back(status, &path);
    }
  }
  // The newest first, so that the files of earlier runs are not even opened.
  std::ranges::sort(files, std::greater{}, [](const auto& file) { return version_of(file.first); });
  std::vector<const FoundProfile*> found;
  for (const auto& [status, path] : files) {
    if (status.st_mtime < run_start_) break;
    FoundProfile& profile = known_[*path];
    try {
      if (version_of(profile.status) != version_of(status)) profile.process = read_process(*path, &profile.is_compact);
    } catch (const Error& error) {
      log::debug(error.what());  // Someone else's, or one that is just being made.
      continue;
    }
    profile.status = status;
    if (profile.process.session != session_) continue;
    if (profile.process.is_first) run_start_ = start_of(profile.process);
    found.push_back(&profile);
  }
  return found;
}

std::vector<Process> session_processes(const Process& first) {
  SessionProfiles session(first);
  std::vector<Process> others;
  for (const FoundProfile* found : session.look()) {
    if (found->process.path != first.path) others.push_back(found->process);
  }
  return others;
}

std::string output_folder_levels(const Process& process) {
  std::string pattern(text_in(process.settings.output));
  // A pattern that names an existing folder gets the default name inside it.
  const std::string glob = name_glob(pattern, "*");
  const std::string stem = stem_of_profile(process);
  if (fnmatch((glob + "*").c_str(), stem.c_str(), 0) != 0 && stem.starts_with("heapmon.")) pattern += '/';
  pattern.erase(pattern.rfind('/') + 1);
  size_t placeholder = pattern.find('%');
  while (placeholder != std::string::npos && pattern[placeholder + 1] == '%') {
    placeholder = pattern.find('%', placeholder + 2);
  }
  return placeholder == std::string::npos ? "" : pattern.substr(pattern.rfind('/', placeholder) + 1);
}

bool is_asked_for(const std::string& stem, const Process& process, const std::string& pid) {
  const std::string in_folder = "heapmon." + process.program + ".";
  return fnmatch(name_glob(text_in(process.settings.output), pid).c_str(), stem.c_str(), 0) == 0 ||
         (stem.starts_with(in_folder) && stem.size() > in_folder.size() &&
          fnmatch(pid.c_str(), stem.c_str() + in_folder.size(), 0) == 0);
}

// A name that was taken has got the pid, a number, or both.
bool has_given_name(const Process& process) {
  const std::string pid = std::to_string(process.pid);
  const std::string whole = stem_of_profile(process);
  for (std::string_view stem = whole; !stem.empty(); stem = before_number(stem)) {
    // A long or odd program name is changed on its way into a file's name.
    const bool is_default = stem.starts_with("heapmon.") && stem.ends_with("." + pid);
    if (is_default || is_asked_for(std::string(stem), process, pid)) return true;
  }
  return false;
}

std::string_view without_numbers(std::string_view stem) {
  while (!before_number(stem).empty()) stem = before_number(stem);
  return stem;
}

}  // namespace heapmon
