// Hands the profile to the heapmon command: at the process's end, before an exec, at an interval or on request.
// Any thread may call, even from a signal handler that interrupted a hook. All of these block.
#pragma once

#include <optional>
#include <string_view>

#include "core/format/layout.h"
#include "preload/runtime/own_work.h"

namespace heapmon {

// Registers the exit handlers. Being the first, they run last.
void prepare_endings();
void remember_quick_exit_status(int status);

// Writes the reports. It leaves signals blocked, and may leave the other threads frozen; see freeze.h.
void end_process(int status);
// The same, and gives back the memory. The reader must be gone, or be the caller. Returns 0 or a negative errno value.
int close_recording(format::Ending ending);

// Writes the reports as it is made, and holds the other threads. If it is destroyed the exec has failed, and the
// recording goes on.
class PendingExec {
 public:
  PendingExec();
  ~PendingExec();
  PendingExec(const PendingExec&) = delete;
  PendingExec& operator=(const PendingExec&) = delete;

 private:
  std::optional<OwnWork> own_work_;
  bool has_ended_ = false;
};

void report_interval();
// Runs a step of `heapmon internal` on the figures as they are now. Returns 0 or a negative errno value.
int report_on_request(const char* step, int output);
// Updates that statistic. The caller holds the command lock.
void measure_own_memory();

void complain_of_no_file(std::string_view path);

}  // namespace heapmon
