#include "report/analysis/chains.h"

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <string_view>
#include <utility>
#include <vector>

#include "report/model/id_index.h"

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

// Whether a vector is doubling its storage, rather than copying an element that allocates. Needs its inlined frames.
bool is_own_storage_of_vector(const Profile& profile, NodeId node) {
  bool is_storage = false;
  for (; node != 0; node = profile.nodes[node].parent) {
    for (const Frame& frame : profile.frames_of(profile.addresses[profile.nodes[node].address])) {
      const std::string_view function = profile.strings[frame.function];
      if (function.find("::_M_realloc_") != std::string_view::npos) return is_storage;
      is_storage = function.ends_with("::_M_allocate");
      if (!is_storage && !function.ends_with("::allocate")) return false;
    }
  }
  return false;
}

bool may_have_chains(const Profile& profile, std::span<const RowId> members) {
  std::bitset<65> size_classes;
  for (const RowId member : members) {
    const Row& row = profile.rows[member];
    if (row.figures.reallocations > 0) return true;
    if (row.figures.frees() > 0) size_classes.set(format::size_class(row.first_size));
  }
  return size_classes.count() >= 2;
}

double mean(int64_t sum, int64_t count) { return static_cast<double>(sum) / static_cast<double>(count); }

struct Steps {
  int64_t count = 0, copied_bytes = 0;
};

// The rows of one stack, the smallest blocks first.
class Stack {
 public:
  void add(const Row& row) {
    const Figures& more = row.figures;
    if (more.allocations <= 0) return;
    figures_ += more;
    const uint8_t size_class = format::size_class(row.first_size);
    size_classes_ += std::exchange(last_class_, size_class) != size_class ? 1 : 0;
    if (size_classes_ > 1) above_smallest_ += more;
    if (more.reallocations > 0 &&
        mean(more.realloc_old_bytes, more.reallocations) >= mean(more.total_bytes, more.allocations)) {
      shrinks_ = wrapping_sum(shrinks_, more.reallocations);
    }
  }

  [[nodiscard]] const Figures& figures() const { return figures_; }

  [[nodiscard]] Steps steps(const Profile& profile, NodeId node, bool is_sampled) const {
    // A sample knows its old size only if the old block was a sample too.
    if (!is_sampled && grows_by_realloc()) return {figures_.reallocations, figures_.realloc_old_bytes};
    if (size_classes_ <= 2) return {};
    if (mean(figures_.outgrown, figures_.allocations) >= 0.65) return {figures_.outgrown, figures_.outgrown_bytes};
    // The library misses a step if the old elements' destructors free memory, and with sampling.
    if (!is_own_storage_of_vector(profile, node)) return {};
    return {above_smallest_.allocations, above_smallest_.total_bytes / 2};
  }

 private:
  [[nodiscard]] bool grows_by_realloc() const {
    if (figures_.reallocations <= 0 || shrinks_ > figures_.reallocations / 10) return false;
    return size_classes_ > 1 || mean(figures_.total_bytes, figures_.allocations) >=
                                    1.2 * mean(figures_.realloc_old_bytes, figures_.reallocations);
  }

  Figures figures_, above_smallest_;
  uint8_t last_class_ = 0;
  int size_classes_ = 0;
  int64_t shrinks_ = 0;  // Reallocations in the rows whose blocks were no smaller before.
};

struct Member {
  uint64_t stack, size;
  const Row* row;
  bool is_resized;
};

// A chain takes a realloc or three size classes, which most stacks lack. Counting them roughly is much cheaper than
// sorting them.
void drop_lone_rows(std::vector<Member>& rows) {
  constexpr int kEnough = 3;
  std::vector<uint8_t> evidence(std::bit_ceil(4 * rows.size()));
  const auto of = [&](const Member& member) -> uint8_t& {
    return evidence[mix_hash(0, member.stack) & (evidence.size() - 1)];
  };
  for (const Member& member : rows) of(member) = member.is_resized ? kEnough : std::min(of(member) + 1, kEnough);
  std::erase_if(rows, [&](const Member& member) { return of(member) < kEnough; });
}

}  // namespace

Chains find_chains(const Profile& profile, std::span<const RowId> members, std::span<const uint64_t> stack_hashes) {
  Chains chains;
  if (!may_have_chains(profile, members)) return chains;
  std::vector<Member> rows;
  rows.reserve(members.size());
  for (const RowId member : members) {
    const Row& row = profile.rows[member];
    rows.push_back({stack_hashes[row.node], row.first_size, &row, row.figures.reallocations > 0});
  }
  drop_lone_rows(rows);
  std::ranges::sort(rows, {}, [](const Member& member) { return std::pair(member.stack, member.size); });
  const bool is_sampled =
      std::ranges::any_of(profile.processes, [](const Process& process) { return process.settings.sample_bytes != 0; });
  NodeId busiest = 0;
  int64_t most_copied = -1;
  for (size_t next = 0; next < rows.size();) {
    const NodeId node = rows[next].row->node;
    Stack stack;
    for (const uint64_t hash = rows[next].stack; next < rows.size() && rows[next].stack == hash; ++next)
      stack.add(*rows[next].row);
    const auto [steps, copied] = stack.steps(profile, node, is_sampled);
    if (steps <= 0) continue;
    const Figures& figures = stack.figures();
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
