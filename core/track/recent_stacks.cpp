#include "core/track/recent_stacks.h"

#include <algorithm>
#include <span>

namespace heapmon {
namespace {

constexpr size_t kLeastRun = 12;

// The longest stretch of checks with equal values at equal distances, if it is long enough to matter.
std::span<const Memento::Check> find_run(std::span<const Memento::Check> checks) {
  std::span<const Memento::Check> longest;
  for (size_t start = 0, end = 0; start + kLeastRun <= checks.size(); start = std::max(start + 1, end - 1)) {
    const uintptr_t stride = checks[start].address - checks[start + 1].address;
    end = start + 1;
    while (end < checks.size() && checks[end].value == checks[start].value &&
           checks[end - 1].address - checks[end].address == stride) {
      ++end;
    }
    if (end - start >= std::max(kLeastRun, longest.size())) longest = checks.subspan(start, end - start);
  }
  return longest;
}

}  // namespace

[[gnu::no_sanitize("address", "thread")]] bool RecentStacks::is_unbroken(const uintptr_t* words, Run run) {
  const uintptr_t* word = words + run.first;
  const uintptr_t value = *word;
  const size_t stride = run.stride;
#pragma GCC unroll 8
  for (size_t i = 0; i < run.count; ++i) {
    if (word[i * stride] != value) return false;
  }
  return true;
}

uint32_t RecentStacks::find_otherwise(Caller caller, uint64_t salt) {
  Set& set = const_cast<Set&>(set_of(caller));
  const uint32_t row = find_by(set[1], caller, salt);
  if (row != 0) std::swap(set[0], set[1]);
  return row;
}

// Writes the groups past those in use, and does not claim them.
RecentStacks::Shape RecentStacks::write_shape(Caller caller, const Memento& stack) {
  const auto origin = reinterpret_cast<uintptr_t>(caller.sp - 1);
  const auto distance = [&](const Memento::Check& check) {
    return static_cast<uint16_t>((check.address - origin) / sizeof origin);
  };
  const std::span<const Memento::Check> checks = stack.checks();
  const std::span<const Memento::Check> run = find_run(checks);
  size_t count = 0;
  const auto add = [&](uint16_t word) {
    groups_[used_groups_ + count / 4][count % 4] = word;
    ++count;
  };
  for (const Memento::Check* check = checks.data(); check != checks.data() + checks.size(); ++check) {
    if (!run.empty() && check == run.data()) check = &run.back();
    add(distance(*check));
  }
  while (count == 0 || count % 4 != 0) add(0);

  const auto end = static_cast<uint16_t>(used_groups_ + count / 4);
  Shape shape{caller.pc(),
              caller.sp,
              mix(caller.pc(), origin),
              static_cast<uint16_t>(used_groups_),
              end,
              stack.frames().back().needs_bp,
              !run.empty()};
  groups_[end] = {};
  if (shape.has_run) {
    groups_[end] = {distance(run.back()), static_cast<uint16_t>(distance(run[0]) - distance(run[1])),
                    static_cast<uint16_t>(run.size())};
  }
  for (size_t group = used_groups_; group <= end; ++group) {
    shape.seed = mix(shape.seed, std::bit_cast<uint64_t>(groups_[group]));
  }
  shape.seed += shape.needs_bp ? kGoldenRatio : 0;
  return shape;
}

bool RecentStacks::add(Caller caller, const Memento& stack, uint64_t salt, uint32_t row) {
  const auto sp = reinterpret_cast<uintptr_t>(caller.sp);
  const AddressRange reach{sp, std::min(stack.own_stack().end, sp + (UINT16_MAX - 1) * sizeof sp)};
  const auto is_in_reach = [&](const Memento::Check& check) { return reach.contains(check.address); };
  if (!stack.is_provable() || !stack.own_stack().contains(sp) ||
      !std::all_of(stack.checks().begin(), stack.checks().end(), is_in_reach)) {
    return false;
  }
  if (used_groups_ + stack.checks().size() / 4 + 2 >= groups_.size()) forget_shapes();

  const Shape shape = write_shape(caller, stack);
  Set& set = const_cast<Set&>(set_of(caller));
  const auto is_same = [&](const Shape& other) { return other.pc == shape.pc && other.seed == shape.seed; };
  bool has_evicted = false;
  if (!is_same(set[0])) {
    std::swap(set[0], set[1]);
    if (!is_same(set[0])) {
      has_evicted = set[0].pc != 0;
      set[0] = shape;
      used_groups_ = shape.end_group + (shape.has_run ? 1 : 0);
    }
  }
  const uint64_t hash = hash_words(set[0], caller, salt);
  names_[hash >> (64 - kNameBits)] = {hash, row};
  return has_evicted;
}

void RecentStacks::forget_shapes() {
  if (used_groups_ != 0) sets_ = {};
  used_groups_ = 0;
}

}  // namespace heapmon
