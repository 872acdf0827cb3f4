// Profiles a running process for a while, and writes the usual reports.
//
// The command makes the profile's file and writes every report, so the process needs neither a place to write nor a
// way to start the command. ptrace is used only to begin: the library detaches by itself when the window closes.
#pragma once

#include <optional>

#include "core/format/settings.h"
#include "report/trace/injection.h"

namespace heapmon {

struct AttachRequest {
  int pid = 0;
  std::optional<trace::Duration> duration;  // Otherwise until a signal comes or the process ends.
  Settings settings;
  trace::InjectionOptions injection;
};

// Call it from the main thread, with no others. Throws Error with the cause and the cure.
void attach_and_report(const AttachRequest& request);

}  // namespace heapmon
