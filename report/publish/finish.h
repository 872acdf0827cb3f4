// The reports that a process leaves beside its profile. `path` is PREFIX.heapmon; settings come from its header.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "report/model/profile.h"
#include "report/symbols/symbol_options.h"

namespace heapmon {

struct FinishOptions {
  // How a process ended that could not say so itself, such as Ending::killed with the signal, or exited with the
  // status.
  std::optional<Ending> ending;
  int exit_status = 0;
  std::optional<bool> print_summary;  // By default, if it is a first process that `heapmon run` did not start.
  bool name_children = true;          // In the summary.

  // The process may no longer open `path`, and has put a copy on standard input. The file is left as it is.
  bool is_copy = false;

  // For `heapmon attach`.
  std::string source{};                    // A mapped profile to report on, in place of the empty file at `path`.
  std::string root{};                      // The root folder of a process that may be gone.
  std::function<void(Process&)> adjust{};  // Corrects what the header says.

  // For the watcher.
  std::string held_path{};  // Opens the profile. Nothing is done if that file is no longer at `path`.
  std::function<void(Profile&, const SymbolOptions&)> find_symbols{};  // In the place of symbolize().
};

// Writes the CSV files and the last interval, makes the profile compact, and prints the summary. Of a profile that is
// already compact, it only prints the summary.
void finish_profile(const std::string& path, const FinishOptions& options = {});

// Writes the CSV files of a process that goes on.
void report_now(const std::string& path, const FinishOptions& options = {});

// Appends to PREFIX.intervals.csv and updates the export folder.
void report_interval(const std::string& path, const FinishOptions& options = {});

}  // namespace heapmon
