#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

#include "report/analysis/caveats.h"
#include "report/analysis/grouping.h"
#include "report/analysis/load.h"
#include "report/cli/setting_options.h"
#include "report/cli/verb.h"
#include "report/publish/finish.h"
#include "report/publish/own_files.h"
#include "report/render/tree_summary.h"
#include "report/run/child.h"
#include "report/run/helper_processes.h"
#include "report/run/preload_list.h"
#include "report/run/program_check.h"
#include "report/run/run_session.h"
#include "report/support/log.h"
#include "report/support/output.h"
#include "report/support/text.h"

namespace heapmon::cli {
namespace {

struct RunRequest {
  const KnownAllocator* allocator = nullptr;
  std::vector<std::string> command;
};

bool has_ended(const Process& process) { return process.ending != Ending::running; }

void name_running(std::span<const Process> running) {
  if (running.empty()) return;
  log::info(fmt::format("still running, and not counted: {}{}; see 'heapmon report {}'", label_of(running[0]),
                        running.size() > 1 ? fmt::format(" and {} more", running.size() - 1) : "", running[0].pid));
}

// What differs between allocators. The bytes that a program asks for do not.
void print_allocator_costs(std::span<const Process> processes) {
  int64_t allocator_ns = 0;
  const Process* largest = nullptr;
  for (const Process& process : processes) {
    allocator_ns += process.of(MemoryKind::heap).figures.allocator_ns;
    if (largest == nullptr || process.resident.peak > largest->resident.peak) largest = &process;
  }
  if (largest == nullptr) return;
  std::string line = fmt::format("  {}: about {} in the allocator", largest->allocator,
                                 human_seconds(static_cast<double>(allocator_ns) / 1e9));
  if (largest->resident.peak != 0) {
    line += fmt::format(", at most {} resident (heapmon's own included)",
                        human_bytes(static_cast<int64_t>(largest->resident.peak)));
  }
  log::block(terminal_safe(line) + '\n');
}

void print_tree(const Process& first, std::span<const Process> processes) {
  std::vector<std::string> paths(processes.size());
  std::ranges::transform(processes, paths.begin(), &Process::path);
  const Report all = load_report(paths);
  const Report largest = load_report({&all.profile.processes[all.profile.peak_process].path, 1});
  if (!log::is_enabled(LogLevel::info)) {
    for (const std::string& caveat : caveats(all, make_table(all, all.view))) log::warn(caveat);
    return;
  }
  const std::string& path = largest.profile.processes[0].path;
  const std::string csv_path = existing_companion(path.substr(0, path.rfind('.')), format::kSitesFile);
  log::block(tree_summary(first, all, largest, csv_path, Output(STDERR_FILENO, "")));
}

class Run {
 public:
  explicit Run(const RunRequest& request)
      : request_(request),
        settings_(checked_settings()),
        path_(find_program(request.command[0])),
        check_(check_program(path_)),
        session_(settings_),
        preload_(request.allocator, check_.loader) {}

  ChildEnding to_the_end() {
    log::set_level(settings_.log);
    if (!check_.explanation.empty()) log::warn(check_.explanation);
    const Child child(
        path_, request_.command,
        [this] {
          setenv(std::string(kSessionVariable).c_str(), session_.variable_for(getpid()).c_str(), 1);
          if (check_.survives_preload) setenv("LD_PRELOAD", preload_.text().c_str(), 1);
        },
        session_.anchor());
    pid_ = child.pid();
    const ChildEnding ending = guarded(child);
    allow_interruption_soon();
    conclude(ending);
    return ending;
  }

 private:
  ChildEnding guarded(const Child& child) {
    const Guardian guardian([this] { conclude({true, SIGKILL, true}); });
    return child.run_to_its_end();
  }

  // Nothing that goes wrong here changes how the command ends.
  void conclude(const ChildEnding& ending) {
    try {
      std::vector<Process> processes = session_.finish(pid_, ending);
      warn_of_missing_image(processes);
      compare_allocators(processes);
      const auto running = std::stable_partition(processes.begin(), processes.end(), has_ended);
      if (running != processes.end()) preload_.keep_links();
      print_summary({processes.begin(), running}, ending);
      if (request_.allocator != nullptr) print_allocator_costs({processes.begin(), running});
      name_running({running, processes.end()});
    } catch (const std::exception& failure) {
      log::error(failure.what());
    }
    preload_.remove_links();
  }

  void warn_of_missing_image(const std::vector<Process>& processes) const {
    const auto last = std::find_if(processes.rbegin(), processes.rend(),
                                   [this](const Process& process) { return std::cmp_equal(process.pid, pid_); });
    if (last == processes.rend() || last->ending != Ending::replaced_by_exec) return;
    log::warn(label_of(*last) + " became a program that left no profile: a static or set-uid one, or one that was " +
              "given another environment; name that program to 'heapmon run' itself");
  }

  void compare_allocators(const std::vector<Process>& processes) const {
    if (request_.allocator == nullptr) return;
    const auto other = std::ranges::find_if(
        processes, [this](const Process& process) { return process.allocator != request_.allocator->name; });
    if (other == processes.end()) return;
    log::warn(fmt::format("{} ran on {}, not {}: it brings its own allocator", label_of(*other), other->allocator,
                          request_.allocator->name));
  }

  void print_summary(std::span<const Process> processes, const ChildEnding& ending) const {
    Process first;
    first.program = valid_utf8(base_name(path_));
    first.pid = static_cast<uint32_t>(pid_);
    first.ending = ending.was_killed ? Ending::killed : Ending::exited;
    first.exit_status = ending.status;
    while (processes.size() > 1 && processes[0].is_first && is_mere_wrapper(processes[0]) &&
           processes[1].pid == first.pid) {
      processes = processes.subspan(1);
      first.program = processes[0].program;
    }
    if (processes.empty()) {
      if (check_.can_be_profiled) log::warn(label_of(first) + " left no profile");
    } else if (processes.size() == 1 && processes[0].pid == first.pid) {
      FinishOptions options;
      options.print_summary = true;
      options.name_children = false;
      finish_profile(processes[0].path, options);
    } else if (log::is_enabled(LogLevel::warn)) {
      print_tree(first, processes);
    }
  }

  const RunRequest& request_;
  Settings settings_;
  std::string path_;
  ProgramCheck check_;
  RunSession session_;
  PreloadList preload_;
  pid_t pid_ = -1;
};

}  // namespace

Verb run_verb() {
  const auto request = std::make_shared<RunRequest>();
  std::vector<std::string_view> allocators(kKnownAllocators.size());
  std::ranges::transform(kKnownAllocators, allocators.begin(), &KnownAllocator::name);
  Verb verb;
  verb.name = "run";
  verb.summary = "Profile a program and the processes that it starts";
  verb.description =
      "Writes the reports however the program ends, Ctrl-C and SIGKILL included, and then ends as it did. Signals and "
      "the terminal are passed on. Each setting's flag overrides its variable: --threshold is HEAPMON_THRESHOLD.";
  verb.options = {
      {"PROGRAM", "PROGRAM", "The program, and then its arguments",
       [request](const std::string& word) { request->command.push_back(word); }, Arity::rest},
      choice_option("--allocator", "NAME", "Run on this allocator, to compare them", allocators,
                    [request](uint64_t index) { request->allocator = &kKnownAllocators[index]; }),
  };
  add_setting_options(verb);
  verb.examples = {
      {"heapmon run -- ./app input.txt", "Write heapmon.app.PID.csv and print a summary"},
      {"heapmon run --leaks --threshold 0 -- ./app", "Find unreachable blocks, and list every site"},
      {"heapmon run --output profiles/ -- make -j8", "Profile a whole build, with a row for each program"},
      {"heapmon run --sample 512k --interval 1m -- ./server", "Watch a server at little cost"},
      {"heapmon run --allocator jemalloc -- ./app", "See how the program does on jemalloc"},
  };
  verb.run = [request] { return end_as(Run(*request).to_the_end()); };
  return verb;
}

}  // namespace heapmon::cli
