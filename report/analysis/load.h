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
};

// The view is by site, in the recorded order, and cuts nothing.
Report load_report(std::span<const std::string> paths, const LoadOptions& options = {});

// For a profile that has its symbols.
Report make_report(Profile profile, const LoadOptions& options = {});

}  // namespace heapmon
