// The steps that the library has this command take for it.
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>

#include "core/os/system.h"
#include "report/analysis/load.h"
#include "report/cli/verb.h"
#include "report/live/thread_sample.h"
#include "report/publish/finish.h"
#include "report/render/group_summaries.h"
#include "report/watch/watcher.h"

namespace heapmon::cli {
namespace {

constexpr std::string_view kGroupsPrefix = "groups-by-";

// The program is waiting, and this process is short-lived: taking memory in large steps and never giving it back saves
// page faults, and keeps its threads from waiting for each other in the kernel.
void favour_speed_over_memory() {
  constexpr int kStepBytes = 4 << 20;
  mallopt(M_TOP_PAD, kStepBytes);
  mallopt(M_MMAP_THRESHOLD, kStepBytes);
  mallopt(M_TRIM_THRESHOLD, -1);
}

void write_groups(const std::string& path, std::string_view grouping) {
  Report report = load_report({&path, 1});
  report.view = {.by = static_cast<GroupBy>(std::ranges::find(kGroupNames, grouping) - kGroupNames.begin()),
                 .scopes_by_time = false};
  write_result("", [&](Output& out) { render_group_summaries(report, out); });
}

// The session's socket comes as standard input.
void watch(std::string_view session) {
  Descriptor listener(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  dup2(STDOUT_FILENO, STDIN_FILENO);
  watch_tree(std::move(listener), take_number(session, 16));
}

}  // namespace

Verb internal_verb() {
  static constexpr std::array<std::string_view, 11> kSteps{
      "finish",         "finish-copy",      "interval",        "interval-copy", "now",  "groups-by-module",
      "groups-by-site", "groups-by-thread", "groups-by-scope", "threads",       "watch"};
  struct State {
    std::string_view step;
    std::string path;
  };
  const auto state = std::make_shared<State>();
  Verb verb;
  verb.name = "internal";
  verb.summary = "Write the files beside a profile; the library runs this";
  verb.is_hidden = true;
  verb.options = {
      required(choice_option("STEP", "", "At the end, at an interval or on request", kSteps,
                             [state](uint64_t step) { state->step = kSteps[step]; })),
      required(text_option("PROFILE", "", "PREFIX.heapmon; or - for a sample of threads, or the session to watch",
                           state->path)),
  };
  verb.run = [state] {
    // Limits and pipes come from the profiled program; a write that fails must not leave temporary files behind.
    std::signal(SIGXFSZ, SIG_IGN);
    std::signal(SIGPIPE, SIG_IGN);
    if (state->step == "watch") watch(state->path);
    // An interval runs beside the program, within the same limit on memory.
    if (!state->step.starts_with("interval")) favour_speed_over_memory();
    FinishOptions options;
    options.is_copy = state->step.ends_with("-copy");
    if (state->step.starts_with("finish")) finish_profile(state->path, options);
    if (state->step.starts_with("interval")) report_interval(state->path, options);
    if (state->step == "now") report_now(state->path);
    if (state->step == "threads") write_result("", [](Output& out) { answer_thread_sample(STDIN_FILENO, out); });
    if (state->step.starts_with(kGroupsPrefix)) write_groups(state->path, state->step.substr(kGroupsPrefix.size()));
    return 0;
  };
  return verb;
}

}  // namespace heapmon::cli
