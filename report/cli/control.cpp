#include "report/live/control.h"

#include <fmt/core.h>

#include <array>
#include <memory>

#include "report/cli/pid_argument.h"
#include "report/cli/verb.h"
#include "report/live/profile_of_pid.h"
#include "report/support/log.h"

namespace heapmon::cli {
namespace {

// In the order of ControlAction.
constexpr std::array<std::string_view, 3> kActionNames{"start", "stop", "clear"};

struct ControlRequest {
  int pid = 0;
  ControlAction action = ControlAction::start;
};

std::string_view outcome(ControlAction action, bool was_collecting) {
  if (action == ControlAction::start) return was_collecting ? "was already collecting" : "is collecting";
  if (action == ControlAction::stop) return was_collecting ? "is paused" : "was already paused";
  return was_collecting ? "is cleared, and still collecting" : "is cleared, and still paused";
}

int control(const ControlRequest& request) {
  const bool was_collecting = change_control(profile_of_pid(request.pid), request.action);
  log::info(fmt::format("process {} {}", program_behind(request.pid), outcome(request.action, was_collecting)));
  return 0;
}

}  // namespace

Verb control_verb() {
  const auto request = std::make_shared<ControlRequest>();
  return {
      "control",
      "Start, stop or clear collection in a running process",
      "Only what is allocated while collecting is tracked. A tracked block that is freed during a pause stops being "
      "live, and starting again resumes. Clearing forgets every figure and block so far. The change has taken effect "
      "when the command returns.",
      {
          pid_argument(request->pid),
          required(choice_option("ACTION", "ACTION", "What to do", kActionNames,
                                 [request](uint64_t index) { request->action = static_cast<ControlAction>(index); })),
      },
      {
          {"heapmon control 4121 start", "Begin collecting in a process that was started with HEAPMON_COLLECT=0"},
          {"heapmon control 4121 clear", "Forget a server's start-up, to see only what its requests allocate"},
      },
      [request] { return control(*request); },
  };
}

}  // namespace heapmon::cli
