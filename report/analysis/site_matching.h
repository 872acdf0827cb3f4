// Pairs the sites of two profiles that may come from different builds.
//
// A line number says little once the source is edited, so functions are paired first, by name and the likeness of
// their paths, and then the sites within each pair are aligned in line order, as a text diff aligns lines. What a
// site allocates tells neighbours apart when one was added or removed. Within one build, lines are taken as they are.
//
// Every site of either side is in exactly one pair.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace heapmon {

// Text that is unknown is empty, and a line that is unknown is 0.
struct SiteTraits {
  std::string_view function, file, module;
  std::string_view build_id;
  uint32_t line = 0;
  uint32_t function_line = 0;
  std::string_view type;
  std::string_view callee;  // What the line calls, if that is not the allocator itself.
  uint64_t allocations = 0;
  uint64_t total_bytes = 0;
};

// Indices into the two sides; at least one is set.
struct SitePair {
  std::optional<size_t> before, after;

  bool operator==(const SitePair&) const = default;
};

std::vector<SitePair> match_sites(std::span<const SiteTraits> before, std::span<const SiteTraits> after);

}  // namespace heapmon
