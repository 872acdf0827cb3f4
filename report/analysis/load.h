// From files to a Report: read, find symbols, merge, choose sites, apply suppressions.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

// What is unset is taken from the settings that the profile was recorded with.
struct LoadOptions {
  std::optional<std::string> skip;          // As HEAPMON_SKIP.
  std::optional<std::string> suppressions;  // A file.
  bool debuginfod = false;
  std::vector<std::string> symbol_folders{};  // Searched before the run's own HEAPMON_SYMBOLS.
  std::optional<std::string> own{};           // As HEAPMON_OWN.
};

// The view is by site, in the recorded order, and cuts nothing.
Report load_report(std::span<const std::string> paths, const LoadOptions& options = {});

// For a profile that has its symbols.
Report make_report(Profile profile, const LoadOptions& options = {});

// Whether a function counts as a wrapper depends on the callers that a run saw. Before two reports are compared, this
// makes each pass over the other's wrappers too, or their sites would not match.
void agree_on_wrappers(Report& one, Report& other);

// A message for each glob of --skip and --own that matches nothing in the report, nor in `other` if there is one.
std::vector<std::string> unmatched_options(const LoadOptions& options, const Report& report,
                                           const Report* other = nullptr);

// The same for those of the run's own settings that are in force.
std::vector<std::string> unmatched_settings(const Report& report);

}  // namespace heapmon
