// What renderers take: a Report, and the Tables that make_table() in report/analysis derives from it.
//
// A Table is grouped, sorted and cut. With its `(other)` row, every figure sums to the summary's. It refers to the
// Report, which must outlive it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/profile.h"
#include "report/model/sites.h"

namespace heapmon {

enum class GroupBy : uint8_t { site, stack, function, module, type, language, thread, process, scope };

// In the order of the enumerators.
inline constexpr std::array<std::string_view, 9> kGroupNames{"site",     "stack",  "function", "module", "type",
                                                             "language", "thread", "process",  "scope"};
inline constexpr std::array<std::string_view, 5> kSortNames{"total", "live", "peak", "allocations", "growth"};
inline constexpr std::array<std::string_view, 3> kMemoryKindNames{"heap", "pool", "mmap"};

inline constexpr std::string_view kOtherName = "(other)";

struct View {
  GroupBy by = GroupBy::site;
  MemoryKind memory_kind = MemoryKind::heap;  // --kind
  SortKey sort = SortKey::total;
  uint64_t threshold_bytes = 0;  // List a row when its total_bytes is at least this.
  uint64_t top = 0;              // 0 is all.
  bool scopes_by_time = true;    // By scope, time takes the place of `sort`.
};

// The runtime that keeps a row's live blocks for itself, if any.
enum class Keeper : uint8_t { program, c_runtime, cpp_runtime };

struct UsedSuppression {
  std::string pattern;
  int64_t allocations = 0, bytes = 0;
};

struct Report {
  Profile profile;
  SiteRules site_rules;
  Sites sites;
  std::vector<Keeper> keepers;  // By row.
  std::vector<UsedSuppression> suppressed;
  View view;  // What was asked for.
};

struct SizeBucket {
  uint64_t smallest = 0, largest = 0;
  int64_t allocations = 0, bytes = 0;
};

struct TableRow {
  // The function (by site or function), module, type, language, thread, program or scope. Empty by stack.
  std::string name;
  // By site, stack, function and module: the site of the largest member. By thread: the one that created it.
  const Site* site = nullptr;
  NodeId node = 0;         // By stack: the stack. By thread: its creator's.
  uint32_t index = 0;      // By thread, process and scope: in the profile's vector of those.
  uint32_t threads = 0;    // By thread: how many.
  Kind kind = Kind::heap;  // Anonymous and file-backed mappings never share a row.
  bool is_other = false;
  Figures figures;
  std::span<const RowId> members;  // Empty by process.
  std::string type;

  // Filled in report/analysis/answers.h.
  double growth_bytes_per_second = 0;
  std::optional<double> mean_age_seconds;  // Of the live blocks.
  int64_t growth_steps = 0;                // How often a block gave way to a larger one, in chains of such steps,
  int64_t copied_bytes = 0;                // and the sum of the old sizes.
  Keeper keeper = Keeper::program;         // Of all its live blocks.
  std::string hint;
  std::vector<SizeBucket> sizes;
};

struct Table {
  View view;
  Summary summary;
  std::vector<TableRow> rows;  // `(other)` is last, if anything was cut.
  size_t under_threshold = 0;  // How many groups `(other)` holds, for each reason.
  size_t beyond_top = 0;
  std::vector<RowId> members;  // What the rows' spans point into: move a Table, never copy it.
};

}  // namespace heapmon
