#include "report/analysis/chains.h"

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>
#include <vector>

namespace heapmon {
namespace {

constexpr int kContainerDepth = 12;  // Real frames between the allocator and a container's growth, at -O0.

// Parts of the names of the functions that grow libstdc++'s, libc++'s and Rust's containers.
constexpr std::array<std::string_view, 17> kGrowers{
    "_M_realloc_insert", "_M_realloc_append", "_M_default_append", "_M_range_insert", "_M_fill_insert",
    "_M_insert_aux",     "_M_mutate",         "_M_append",         "_M_rehash",       "_slow_path",
    "__grow_by",         "__do_rehash",       "__rehash",          "grow_amortized",  "finish_grow",
    "reserve_rehash",    "reserve_for_push"};

bool grows_a_container(const Profile& profile, NodeId node) {
  for (int depth = 0; node != 0 && depth < kContainerDepth; node = profile.nodes[node].parent, ++depth) {
    for (const Frame& frame : profile.frames_of(profile.addresses[profile.nodes[node].address])) {
      const std::string_view function = profile.strings[frame.function];
      const auto is_named = [&](std::string_view part) { return function.find(part) != std::string_view::npos; };
      if (std::ranges::any_of(kGrowers, is_named)) return true;
    }
  }
  return false;
}

double mean(int64_t sum, int64_t count) { return static_cast<double>(sum) / static_cast<double>(count); }

// The rows of one stack.
struct Stack {
  Figures figures;
  uint64_t size_classes = 0;  // A bit for each.
  int64_t shrinks = 0;        // Reallocations in the rows whose blocks were no smaller before.

  void add(const Row& row) {
    const Figures& more = row.figures;
    if (more.allocations <= 0) return;
    figures += more;
    size_classes |= uint64_t{1} << (format::size_class(row.first_size) % 64);
    if (more.reallocations > 0 &&
        mean(more.realloc_old_bytes, more.reallocations) >= mean(more.total_bytes, more.allocations)) {
      shrinks = wrapping_sum(shrinks, more.reallocations);
    }
  }

  [[nodiscard]] bool grows_by_realloc() const {
    if (figures.reallocations <= 0 || shrinks > figures.reallocations / 10) return false;
    return std::popcount(size_classes) > 1 || mean(figures.total_bytes, figures.allocations) >=
                                                  1.2 * mean(figures.realloc_old_bytes, figures.reallocations);
  }

  [[nodiscard]] bool grows_by_copying() const {
    return figures.outgrown > 0 && mean(figures.outgrown, figures.allocations) >= 0.65 &&
           std::popcount(size_classes) > 2;
  }
};

}  // namespace

Chains find_chains(const Profile& profile, std::span<const RowId> members) {
  Chains chains;
  const auto has_steps = [&](RowId row) {
    return profile.rows[row].figures.reallocations > 0 || profile.rows[row].figures.outgrown > 0;
  };
  if (std::ranges::none_of(members, has_steps)) return chains;

  std::vector<RowId> rows(members.begin(), members.end());
  std::ranges::sort(rows, {}, [&](RowId row) { return profile.rows[row].node; });
  NodeId busiest = 0;
  int64_t most_copied = -1;
  for (size_t next = 0; next < rows.size();) {
    const NodeId node = profile.rows[rows[next]].node;
    Stack stack;
    for (; next < rows.size() && profile.rows[rows[next]].node == node; ++next) stack.add(profile.rows[rows[next]]);
    const bool by_realloc = stack.grows_by_realloc();
    if (!by_realloc && !stack.grows_by_copying()) continue;
    const Figures& figures = stack.figures;
    const int64_t steps = by_realloc ? figures.reallocations : figures.outgrown;
    const int64_t copied = by_realloc ? figures.realloc_old_bytes : figures.outgrown_bytes;
    chains.steps = wrapping_sum(chains.steps, steps);
    chains.copied_bytes = wrapping_sum(chains.copied_bytes, copied);
    chains.total_bytes = wrapping_sum(chains.total_bytes, figures.total_bytes);
    chains.buffers = wrapping_sum(chains.buffers, wrapping_difference(figures.allocations, steps));
    if (copied <= most_copied) continue;
    most_copied = copied;
    busiest = node;
    chains.has_small_steps = mean(copied, figures.total_bytes) > 0.95;
  }
  chains.can_reserve = grows_a_container(profile, busiest);
  return chains;
}

}  // namespace heapmon
