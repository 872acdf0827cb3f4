// What the verbs that read profiles share.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "report/analysis/load.h"
#include "report/cli/verb.h"

namespace heapmon::cli {

// The files that PROFILE arguments name: a file, every .heapmon file in a folder, the latest run of a prefix, or the
// profile of a pid. Each appears once. Throws Error if an argument yields none.
std::vector<std::string> profile_paths(std::span<const std::string> arguments);

// For `-o FILE`, where a slip of the hand could cost the only copy of a profile.
void refuse_to_overwrite_profile(const std::string& output);

Option profiles_argument(std::vector<std::string>& arguments);  // PROFILE...

Option symbols_option(std::vector<std::string>& folders);  // --symbols

// --skip, --own, --suppressions, --symbols and --debuginfod.
void add_load_options(Verb& verb, LoadOptions& options);

// --by, --kind, --sort, --threshold and --top; what is not given stays unset.
struct ViewOptions {
  std::optional<GroupBy> by;
  std::optional<MemoryKind> memory_kind;
  std::optional<SortKey> sort;
  std::optional<uint64_t> threshold_bytes;
  std::optional<uint64_t> top;

  [[nodiscard]] View over(const View& defaults) const;
};
void add_view_options(Verb& verb, ViewOptions& options);

}  // namespace heapmon::cli
