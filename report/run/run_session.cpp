#include "report/run/run_session.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <filesystem>
#include <random>
#include <set>
#include <thread>

#include "core/format/output_path.h"
#include "report/model/unprofiled.h"
#include "report/publish/descendant_profiles.h"
#include "report/publish/finish.h"
#include "report/publish/kept_children.h"
#include "report/publish/merge_lock.h"
#include "report/store/locks.h"
#include "report/store/read.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/proc.h"
#include "report/support/progress.h"

namespace heapmon {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kWaitForDying = 1s;
constexpr auto kBetweenLooks = 20ms;

// Stands for "anything" while the pattern is made absolute. A path that really holds it is still matched.
constexpr char kAnything = '\x01';

std::string without_placeholders(std::string_view pattern) {
  std::string plain;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%') {
      plain += pattern[i];
    } else if (pattern[++i] == '%') {
      plain += "%%";
    } else {
      plain += kAnything;
      if (pattern[i] == 'q') i = pattern.find('}', i);
    }
  }
  return plain;
}

std::string glob_of(std::string_view path) {
  std::string glob;
  for (const char c : path) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) glob += '\\';
    glob += c == kAnything ? '*' : c;
  }
  return glob;
}

std::string prefix_for(std::string_view pattern, const std::string& start_folder) {
  std::array<char, PATH_MAX> prefix{};
  const OutputFacts facts{start_folder, "program", "host", 0, environ};
  if (!expand_output(without_placeholders(pattern), facts, prefix)) throw Error("the output path is too long");
  return prefix.data();
}

// Makes the folders that the library would, unless there is a link on the way, which the library must judge.
std::string anchor_for(std::string prefix) {
  fs::path folder = fs::path(prefix.substr(0, prefix.find(kAnything))).parent_path();
  std::error_code ignored;
  if (!is_among_devices(prefix.data()) && fs::weakly_canonical(folder, ignored) == folder.lexically_normal()) {
    fs::create_directories(folder, ignored);
  }
  while (!fs::is_directory(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  return folder;
}

// The prefix may turn out to be a folder, which the program or an earlier rank has made.
void add_globs(const std::string& prefix, std::vector<std::string>& globs) {
  globs.push_back(glob_of(fs::path(prefix).parent_path().native()) + "/*.heapmon");
  globs.push_back(glob_of(prefix) + "/*.heapmon");
}

struct Found {
  Process process;
  bool is_compact = false;
};

class Collector {
 public:
  Collector(uint64_t session, const std::vector<std::string>& globs) : session_(session), globs_(globs) {}

  // Reads each header once, but for those of the session that may still change.
  std::vector<Found> look() {
    std::erase_if(found_, [this](const Found& one) { return !one.is_compact && seen_.erase(one.process.path) > 0; });
    for (const std::string& pattern : globs_) {
      glob_t matches{};
      glob(pattern.c_str(), GLOB_NOSORT | GLOB_PERIOD, nullptr, &matches);
      for (const char* path : std::span(matches.gl_pathv, matches.gl_pathc)) consider(path);
      globfree(&matches);
    }
    std::ranges::sort(found_, {}, [](const Found& one) { return one.process.start_monotonic_ns; });
    return found_;
  }

 private:
  // A snapshot, or what `cp` made of a profile that is already counted.
  bool is_copy(const Found& one) {
    const Process& process = one.process;
    return one.is_compact &&
           (process.ending == Ending::running || !finished_.emplace(process.pid, process.start_realtime_ns).second);
  }

  void consider(const fs::path& match) {
    std::error_code ignored;
    const std::string path = fs::canonical(match.parent_path(), ignored) / match.filename();
    if (!fs::is_regular_file(fs::symlink_status(path, ignored)) || !seen_.insert(path).second) return;
    try {
      Found one;
      one.process = read_process(path, &one.is_compact);
      if (one.process.session == session_ && !is_copy(one)) found_.push_back(std::move(one));
    } catch (const Error& failure) {
      log::debug(failure.what());  // Someone else's, or just being made.
    }
  }

  uint64_t session_;
  const std::vector<std::string>& globs_;
  std::set<std::string> seen_;
  std::set<std::pair<uint32_t, uint64_t>> finished_;  // Pids and start times.
  std::vector<Found> found_;
};

bool is_running(const Found& one) { return one.process.ending == Ending::running; }

// After Ctrl-C the program's children die at about the same time as it does.
std::vector<Found> settled_profiles(Collector& collector, bool was_interrupted) {
  const auto deadline = std::chrono::steady_clock::now() + (was_interrupted ? kWaitForDying : 0s);
  while (true) {
    std::vector<Found> found = collector.look();
    if (std::ranges::none_of(found, is_running) || std::chrono::steady_clock::now() >= deadline) return found;
    std::this_thread::sleep_for(kBetweenLooks);
  }
}

// Such a child would have removed its own file.
bool is_too_small_to_keep(const Process& header) {
  if (header.is_first || header.settings.interval_ms != 0) return false;
  return !is_worth_keeping(read_profile(header.path).processes[0]);
}

// Waits its turn if the process is reporting at this moment.
void finish_for(const Process& process, const ChildEnding* ending) {
  // The watcher may know how a child ended, and which user it had become.
  if (!is_started_by_run(process.session, process.pid)) await_watcher(process.path);
  if (is_too_small_to_keep(process)) {
    fs::remove(process.path);
    return;
  }
  FinishOptions options;
  options.print_summary = false;
  if (ending != nullptr && process.ending == Ending::cut_short) {
    options.ending = ending->was_killed ? Ending::killed : Ending::exited;
    options.exit_status = ending->status;
  }
  finish_profile(process.path, options);
}

std::string current_folder() {
  std::error_code problem;
  std::string folder = fs::current_path(problem);
  if (problem) throw system_failure("cannot tell the working folder, where the output path starts", problem.value());
  return folder;
}

}  // namespace

RunSession::RunSession(const Settings& settings)
    : random_(std::random_device{}()),
      start_folder_(current_folder()),
      prefix_(prefix_for(settings.output.data(), start_folder_)),
      anchor_path_(anchor_for(prefix_)),
      anchor_(open(anchor_path_.c_str(), O_PATH | O_CLOEXEC)) {}

uint64_t RunSession::number_for(pid_t program) const {
  return uint64_t{random_} << 32 | static_cast<uint32_t>(program);
}

std::string RunSession::variable_for(pid_t program) const {
  return fmt::format("{:016x}:{}", number_for(program), start_folder_);
}

std::vector<Process> RunSession::finish(pid_t program, const ChildEnding& ending) const {
  std::vector<std::string> globs;
  add_globs(prefix_, globs);
  std::error_code problem;
  const std::string anchor_now = fs::read_symlink(descriptor_path(anchor_.get()), problem);
  if (!problem && anchor_now != anchor_path_) add_globs(anchor_now + prefix_.substr(anchor_path_.size()), globs);
  // Where the library puts them if the working folder cannot be written.
  for (const char* temporary : temporary_folders(std::getenv("TMPDIR"))) {
    if (*temporary != '/' || !prefix_.starts_with(start_folder_)) continue;
    PathText spare{};
    name_spare_folder(spare, temporary, number_for(program));
    add_globs(std::string(spare.view()) + kAnything + '/' + prefix_.substr(start_folder_.size()), globs);
  }
  Collector collector(number_for(program), globs);
  std::vector<Found> found = settled_profiles(collector, ending.was_interrupted);
  const Found* last_image = nullptr;
  for (const Found& one : found) {
    if (one.process.pid == static_cast<uint32_t>(program)) last_image = &one;
  }

  const auto needs_us = [](const Found& one) { return !one.is_compact && !is_running(one); };
  Progress writing("writing reports", std::ranges::count_if(found, needs_us));
  for (Found& one : found) {
    if (!needs_us(one)) continue;
    try {
      finish_for(one.process, &one == last_image ? &ending : nullptr);
    } catch (const std::exception& failure) {
      // Otherwise a small child has just removed it.
      if (access(one.process.path.c_str(), F_OK) == 0) log::error(failure.what());
    }
    writing.advance();
  }
  // Finishing may have merged some, and children that are still running may go on doing so.
  if (!found.empty()) {
    limit_kept_children(found[0].process);
    hold_off_merging(SessionProfiles(found[0].process).folder());
  }
  std::vector<Process> processes;
  for (Found& one : Collector(number_for(program), globs).look()) processes.push_back(std::move(one.process));
  return processes;
}

}  // namespace heapmon
