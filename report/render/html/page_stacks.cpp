#include "report/render/html/page_stacks.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "report/model/stack_text.h"
#include "report/symbols/frame_flags.h"

namespace heapmon::page {
namespace {

using Stack = Stacks::Stack;

std::string name_without_symbols(const Profile& profile, const Address& address) {
  if (address.mark != Mark::none) return std::string(name_of(address.mark));
  return address.module == 0 ? "(generated code)" : module_and_offset(profile, address);
}

// A stack's significance is its largest share of any measure.
std::vector<Stack> most_significant_first(const std::vector<Stack>& stacks) {
  const auto size = [](int64_t value) { return std::abs(static_cast<double>(value)); };
  std::array<double, kMeasures.size()> totals{};
  for (const Stack& stack : stacks) {
    for (size_t measure = 0; measure < totals.size(); ++measure) totals[measure] += size(stack.values[measure]);
  }
  std::vector<std::pair<double, size_t>> ranks;
  for (size_t index = 0; index < stacks.size(); ++index) {
    double share = 0;
    for (size_t measure = 0; measure < totals.size(); ++measure) {
      share = std::max(share, size(stacks[index].values[measure]) / std::max(totals[measure], 1.0));
    }
    if (share > 0) ranks.emplace_back(-share, index);
  }
  std::ranges::sort(ranks);
  std::vector<Stack> sorted;
  sorted.reserve(ranks.size());
  for (const auto& [share, index] : ranks) sorted.push_back(stacks[index]);
  return sorted;
}

// Stacks with the same callers become neighbours, so that the page walks its arrays in order.
void sort_depth_first(Stacks& all) {
  std::vector<uint32_t> sizes(all.nodes.size(), 1);
  for (size_t id = sizes.size() - 1; id > 0; --id) sizes[all.nodes[id].parent] += sizes[id];
  std::vector<uint32_t> places(sizes.size());
  std::vector<uint32_t> used(sizes.size(), 1);
  for (size_t id = 1; id < sizes.size(); ++id) {
    const uint32_t parent = all.nodes[id].parent;
    places[id] = places[parent] + used[parent];
    used[parent] += sizes[id];
  }
  std::ranges::stable_sort(all.stacks, {}, [&](const Stack& stack) { return places[stack.node]; });
}

}  // namespace

uint32_t StackCollector::frame_id(Stacks::Frame frame) {
  const bool by_line = match_ == Match::by_line;
  if (!by_line) {
    frame.line = 0;
    frame.is_inlined = false;
  }
  const uint64_t hash = mix_hash(frame.function, by_line ? uint64_t{frame.file} << 32 | frame.line : 0);
  const uint32_t id = frame_index_.find_or_add(hash, all_.frames.size(), [&](uint32_t known) {
    return by_line ? all_.frames[known] == frame : all_.frames[known].function == frame.function;
  });
  if (id == all_.frames.size()) all_.frames.push_back(frame);
  return id;
}

// Outermost first; at least one.
std::vector<uint32_t> StackCollector::frame_ids(const Profile& profile, const Address& address) {
  const auto text = [&](StringId id) { return all_.texts.intern(profile.strings[id]); };
  const Module& module = profile.modules[address.module];
  const auto nameless = [&] { return all_.texts.intern(name_without_symbols(profile, address)); };
  const bool is_runtime_module = symbols::is_runtime(profile, module);
  std::vector<uint32_t> ids;
  for (const Frame& frame : profile.frames_of(address)) {
    const bool is_runtime = is_runtime_module || (frame.flags & symbols::kFrameIsStandard) != 0;
    ids.push_back(frame_id({.function = frame.function != 0 ? text(frame.function) : nameless(),
                            .file = text(frame.file),
                            .module = text(module.name),
                            .line = frame.line,
                            .is_inlined = ids.size() + 1 < address.frame_count,
                            .in_program = module.is_program && !is_runtime,
                            .is_runtime = is_runtime}));
  }
  if (ids.empty()) {
    ids.push_back(frame_id({.function = nameless(),
                            .module = text(module.name),
                            .in_program = module.is_program,
                            .is_runtime = is_runtime_module}));
  }
  std::ranges::reverse(ids);
  return ids;
}

uint32_t StackCollector::node_id(uint32_t parent, uint32_t frame) {
  const uint32_t id = node_index_.find_or_add(
      mix_hash(0, uint64_t{parent} << 32 | frame), all_.nodes.size(),
      [&](uint32_t known) { return all_.nodes[known].parent == parent && all_.nodes[known].frame == frame; });
  if (id == all_.nodes.size()) all_.nodes.push_back({parent, frame});
  return id;
}

Stack& StackCollector::stack_at(uint32_t node, uint32_t site, uint32_t site_frame) {
  const uint32_t id = stack_index_.find_or_add(
      mix_hash(0, uint64_t{node} << 32 | site), all_.stacks.size(),
      [&](uint32_t known) { return all_.stacks[known].node == node && all_.stacks[known].site == site; });
  if (id < all_.stacks.size()) return all_.stacks[id];
  Stack stack{.node = node, .site = site, .site_frame = site_frame};
  // The frame that stands for a site may be from another module, or inlined where this stack's is not.
  const auto is_site = [&wanted = all_.frames[site_frame]](const Stacks::Frame& frame) {
    return wanted.line != 0 ? frame.line == wanted.line && frame.file == wanted.file
                            : frame.function == wanted.function;
  };
  for (; node != 0 && !is_site(all_.frames[all_.nodes[node].frame]); node = all_.nodes[node].parent) ++stack.inner;
  if (node == 0) stack.inner = 0;
  return all_.stacks.emplace_back(stack);
}

void StackCollector::add(const Report& report, const SiteOfRow& site_of_row, Sign sign) {
  const Profile& profile = report.profile;
  std::vector<std::vector<uint32_t>> frames_at(profile.addresses.size());
  frames_at[0] = {frame_id({.function = all_.texts.intern("(no stack)")})};
  for (size_t id = 1; id < frames_at.size(); ++id) frames_at[id] = frame_ids(profile, profile.addresses[id]);

  std::vector<uint32_t> node_of(profile.nodes.size());
  for (size_t id = 1; id < node_of.size(); ++id) {
    node_of[id] = node_of[profile.nodes[id].parent];
    for (const uint32_t frame : frames_at[profile.nodes[id].address]) node_of[id] = node_id(node_of[id], frame);
  }
  node_of[0] = node_id(0, frames_at[0][0]);

  const auto combine = sign == Sign::plus ? wrapping_sum : wrapping_difference;
  for (size_t id = 0; id < profile.rows.size(); ++id) {
    if (site_of_row[id] == kNotShown) continue;
    const Row& row = profile.rows[id];
    const Site& site = report.sites.of(row.node);
    Stack& stack = stack_at(node_of[row.node], site_of_row[id], frames_at[site.address].rbegin()[site.frame]);
    for (size_t measure = 0; measure < kMeasures.size(); ++measure) {
      stack.values[measure] = combine(stack.values[measure], row.figures.*kMeasures[measure].field);
    }
  }
}

void StackCollector::sum_smallest(const Limits& limits) {
  std::vector<uint32_t> depths(all_.nodes.size());
  for (size_t id = 1; id < depths.size(); ++id) depths[id] = depths[all_.nodes[id].parent] + 1;
  const std::vector<Stack> sorted = most_significant_first(std::exchange(all_.stacks, {}));
  stack_index_ = IdIndex();
  size_t frames = 0;
  for (const Stack& stack : sorted) {
    frames += depths[stack.node];
    if (all_.stacks.size() < limits.stacks && frames <= limits.frames) {
      all_.stacks.push_back(stack);
      continue;
    }
    const uint32_t caller = node_id(0, frame_id({.function = all_.texts.intern(kSmallerStacksName)}));
    Stack& sum = stack_at(node_id(caller, stack.site_frame), stack.site, stack.site_frame);
    std::ranges::transform(sum.values, stack.values, sum.values.begin(), wrapping_sum);
    ++all_.summed;
  }
}

// A node's parent usually ends up just before it, which the page stores in one digit.
void StackCollector::drop_unused_nodes() {
  const std::vector<Stacks::Node> nodes = std::exchange(all_.nodes, std::vector<Stacks::Node>(1));
  std::vector<uint32_t> renamed(nodes.size());
  std::vector<uint32_t> fresh;
  for (Stack& stack : all_.stacks) {
    for (uint32_t id = stack.node; id != 0 && renamed[id] == 0; id = nodes[id].parent) fresh.push_back(id);
    for (; !fresh.empty(); fresh.pop_back()) {
      renamed[fresh.back()] = all_.nodes.size();
      all_.nodes.push_back({renamed[nodes[fresh.back()].parent], nodes[fresh.back()].frame});
    }
    stack.node = renamed[stack.node];
  }
}

Stacks StackCollector::take(const Limits& limits) {
  sum_smallest(limits);
  sort_depth_first(all_);
  drop_unused_nodes();
  return std::move(all_);
}

}  // namespace heapmon::page
