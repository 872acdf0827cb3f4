#include <fmt/core.h>

#include <filesystem>
#include <memory>

#include "report/analysis/resident.h"
#include "report/cli/pid_argument.h"
#include "report/cli/profile_arguments.h"
#include "report/cli/verb.h"
#include "report/live/profile_of_pid.h"
#include "report/publish/own_files.h"
#include "report/store/compact.h"
#include "report/store/read.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/progress.h"
#include "report/support/text.h"
#include "report/symbols/symbolize.h"

namespace heapmon::cli {
namespace {

struct SnapshotRequest {
  int pid = 0;
  std::string output;
  bool debuginfod = false;
  std::vector<std::string> symbol_folders;
};

// Replacing the file of a running process would lose all that it records from then on.
void refuse_live_profile(const std::string& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return;
  bool is_compact = false;
  Process owner;
  try {
    owner = read_process(path, &is_compact);
  } catch (const Error&) {
    return;
  }
  if (!is_compact && owner.ending == Ending::running) {
    throw Error(fmt::format("{} is the profile that {} is recording into: choose another name", path, label_of(owner)));
  }
}

int snapshot(const SnapshotRequest& request) {
  refuse_live_profile(request.output);
  Profile profile = read_profile(profile_of_pid(request.pid));
  measure_running_process(profile);
  const Process& process = profile.processes[0];
  if (!profile.is_compact) {
    const Progress progress("reading symbols");
    symbolize(profile,
              {.debuginfod = request.debuginfod || process.settings.debuginfod, .folders = request.symbol_folders});
  }
  write_chosen_file(request.output, [&](Output& out) {
    if (out.is_terminal()) throw Error("a profile is a binary file: name one with -o, or use a pipe");
    write_compact(profile, out);
  });
  const Summary summary = summarize(profile);
  log::info(fmt::format("wrote {}: {} after {}, with {}{} live", request.output, label_of(process),
                        human_seconds(static_cast<double>(process.end_ms) / 1e3),
                        summary.sample_bytes != 0 ? "an estimated " : "", human_bytes(summary.figures.live_bytes)));
  return 0;
}

}  // namespace

Verb snapshot_verb() {
  const auto request = std::make_shared<SnapshotRequest>();
  Verb verb;
  verb.name = "snapshot";
  verb.summary = "Keep this moment of a running process as a profile";
  verb.description =
      "The process is not stopped. The file carries its symbols, so report, diff and check open it later, and on a "
      "machine without the binaries.";
  verb.options = {
      pid_argument(request->pid),
      required(text_option("-o,--output", "FILE", "The profile to write; - is standard output", request->output)),
      symbols_option(request->symbol_folders),
      flag_option("--debuginfod", "Fetch missing debug information from DEBUGINFOD_URLS", request->debuginfod),
  };
  verb.examples = {
      {"heapmon snapshot 4121 -o before.heapmon", "Keep the figures as they are now"},
      {"heapmon snapshot 4121 -o after.heapmon && heapmon diff before.heapmon after.heapmon",
       "See what has changed since"},
  };
  verb.run = [request] { return snapshot(*request); };
  return verb;
}

}  // namespace heapmon::cli
