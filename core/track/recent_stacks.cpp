#include "core/track/recent_stacks.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace heapmon {
namespace {

using Checks = std::span<const Memento::Check>;

constexpr size_t kLeastRun = 13;

// The longest stretch of checks with equal values at equal distances, if it is long enough to matter.
Checks find_run(Checks checks) {
  Checks longest;
  // Such a stretch holds one of these pairs.
  for (size_t middle = 0; middle + 1 < checks.size(); middle += kLeastRun - 1) {
    const uintptr_t value = checks[middle].value;
    if (checks[middle + 1].value != value) continue;
    const uintptr_t stride = checks[middle].address - checks[middle + 1].address;
    const auto continues = [&](size_t outer) {
      return checks[outer].value == value && checks[outer + 1].value == value &&
             checks[outer].address - checks[outer + 1].address == stride;
    };
    size_t first = middle;
    while (first != 0 && continues(first - 1)) --first;
    size_t last = middle + 1;
    while (last + 1 < checks.size() && continues(last)) ++last;
    if (last + 1 - first >= std::max(kLeastRun, longest.size())) longest = checks.subspan(first, last + 1 - first);
    middle += (last - middle - 1) / (kLeastRun - 1) * (kLeastRun - 1);
  }
  return longest;
}

}  // namespace

// What is cached stays true, and is found again if its place is the same.
void RecentStacks::set_size(unsigned shift) {
  shape_mask_ = static_cast<uint32_t>((sizeof shapes_ >> shift) - sizeof(Shape));
  name_mask_ = static_cast<uint32_t>((sizeof names_ >> shift) - sizeof(Name));
  most_groups_ = more_groups_.size() >> shift;
}

const TaggedRow* RecentStacks::find_otherwise(Caller caller, uint64_t salt) {
  const uint64_t key = key_of(caller, salt);
  Shape& second = second_place(key);
  const TaggedRow* row = second.key == key ? find_name(second, caller) : nullptr;
  if (row != nullptr) std::swap(first_place(key), second);
  return row;
}

// The shape has its key, and its seed but for the run. There must be room for its further groups.
void RecentStacks::write_shape(Shape& shape, Caller caller, const Memento& stack) {
  const auto origin = reinterpret_cast<uintptr_t>(caller.sp - 1);
  const auto distance = [&](const Memento::Check& check) {
    return static_cast<uint16_t>((check.address - origin) / sizeof origin);
  };
  const Checks checks = stack.checks();
  // Whole groups of it are compared with the check inside them, which is hashed.
  const Checks run = find_run(checks);
  const size_t run_groups = run.empty() ? 0 : (run.size() - 1) / kGroupWords;
  const Checks compared = run.empty() ? checks.first(0) : run.first(run_groups * kGroupWords);

  const size_t words = checks.size() - compared.size();
  const size_t groups = std::max<size_t>((words + kGroupWords - 1) / kGroupWords, 1);
  const bool has_rest = groups > kOwnGroups || !run.empty();
  const size_t own_groups = std::min(groups, kOwnGroups - (has_rest ? 1 : 0));
  shape.groups = static_cast<uint8_t>(own_groups);
  shape.extras = (stack.frames().back().needs_bp ? kNeedsBp : 0) | (has_rest ? kHasRest : 0);

  // All are written where the further groups belong, so that one loop does; the first are then moved.
  Group* const all = &more_groups_[used_groups_ + 1];
  all[groups - 1].fill(checks.empty() ? 0 : distance(checks.back()));
  all[groups] = {};
  uint16_t* word = all->data();
  for (const Memento::Check& check : Checks(checks.begin(), compared.begin())) *word++ = distance(check);
  for (const Memento::Check& check : Checks(compared.end(), checks.end())) *word++ = distance(check);
  for (size_t group = 0; group < kOwnGroups; ++group)
    shape.distances[group] = group < own_groups ? all[group] : Group{};
  if (!has_rest) return;

  Rest rest{};
  if (!run.empty()) {
    rest = {distance(run[compared.size()]), static_cast<uint16_t>(distance(run[0]) - distance(run[1])),
            static_cast<uint16_t>(run_groups), 0};
  }
  if (groups != own_groups) {
    rest.more = static_cast<uint16_t>(used_groups_ + 1 + own_groups);
    used_groups_ += groups + 1;
  }
  shape.distances.back() = std::bit_cast<Group>(rest);
  shape.seed += rest.run();
}

// False if the stack has another shape.
bool RecentStacks::add_name(const Shape& shape, Caller caller, uint64_t seed, TaggedRow row) {
  if (shape.key == 0 || shape.seed != seed + ((shape.extras & kHasRest) != 0 ? shape.rest().run() : 0)) return false;
  const uint64_t hash = hash_words(shape, caller);
  if (hash != kBrokenRun) name_place(hash) = {hash, row};
  return hash != kBrokenRun;
}

// Many stacks occur only once in a long while, and keeping one costs more than an unwind.
bool RecentStacks::was_offered(uint64_t stack) {
  const auto bits = static_cast<uint16_t>(stack >> 48);
  return std::exchange(offered_[stack & name_mask_ / sizeof(Name)], bits) == bits;
}

bool RecentStacks::add(Caller caller, const Memento& stack, uint64_t salt, TaggedRow row) {
  if (!stack.is_provable() || !was_offered(mix(stack.frames().back().hash, salt))) return false;
  const uint64_t key = key_of(caller, salt);
  const uint64_t seed = mix(key, stack.frames().back().layout + (stack.frames().back().needs_bp ? 1 : 0));
  Shape& first = first_place(key);
  Shape& second = second_place(key);
  if (add_name(first, caller, seed, row)) return false;
  if (add_name(second, caller, seed, row)) {
    std::swap(first, second);
    return false;
  }

  const auto sp = reinterpret_cast<uintptr_t>(caller.sp);
  const AddressRange reach{sp, std::min(stack.own_stack().end, sp + (UINT16_MAX - 1) * sizeof sp)};
  const Checks checks = stack.checks();
  const size_t room = checks.size() / kGroupWords + 3;
  if (!stack.own_stack().contains(sp) || room > most_groups_ ||
      !std::ranges::all_of(checks, [&](const Memento::Check& check) { return reach.contains(check.address); })) {
    return false;
  }
  if (used_groups_ + room > most_groups_) forget_shapes();
  const bool has_evicted = first.key != 0 && second.key != 0;
  // First, so that a shape is forgotten if the hook is abandoned while writing it.
  has_shapes_ = true;
  keep_order();
  if (first.key != 0) second = first;
  first.key = key;
  first.seed = seed;
  write_shape(first, caller, stack);
  add_name(first, caller, seed, row);
  return has_evicted;
}

void RecentStacks::forget_shapes() {
  // Only those in use are written to, so that the others' pages are never made.
  if (has_shapes_) {
    for (Shape& shape : std::span(shapes_).first(shape_mask_ / sizeof(Shape) + 1)) {
      if (shape.key != 0) shape.key = 0;
    }
  }
  has_shapes_ = false;
  used_groups_ = 0;
}

}  // namespace heapmon
