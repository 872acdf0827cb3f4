#include "core/track/early_folds.h"

#include <algorithm>
#include <array>
#include <utility>

namespace heapmon {
namespace {

uint64_t state_of(const ProfileFile& profile, uint32_t node) {
  FoldedPath path(profile, nullptr);
  // Not 0, or key_of() would not tell the outermost two frames from the same two in the other order.
  uint64_t hash = kGoldenRatio;
  while (path.places().size() < FoldedPath::kMostFrames) {
    const Place place = path.next(node);
    if (FoldedPath::is_end(place)) return hash;
    path.push(place);
    hash = mix(hash, place);
  }
  return EarlyFolds::kUnknown;
}

}  // namespace

// The table is no larger than it must be, so that it stays in the processor's cache.
bool EarlyFolds::make_room(OwnMemory& memory) {
  const std::span<Entry> old = entries();
  if (2 * used_ < old.size()) return true;
  const size_t capacity = std::max(2 * old.size(), size_t{1} << kFirstBits);
  Entry* larger = is_full() ? nullptr : memory.map_array<Entry>(capacity);
  if (larger == nullptr) return false;
  entries_ = larger;
  mask_ = capacity - 1;
  for (const Entry& entry : old) {
    if (entry.key != 0) place_of(entry.key) = entry;
  }
  memory.unmap(old.data());
  return true;
}

bool EarlyFolds::put(uint64_t key, uint64_t value) {
  if (used_ >= mask_ / 4 * 3) return false;
  Entry& entry = place_of(key);
  used_ += entry.key == 0 ? 1 : 0;
  store_relaxed(entry.value, value);
  store_release(entry.key, key);
  return true;
}

void EarlyFolds::close(uint32_t id, format::Row& row) {
  store_relaxed(last_closed_, id);
  for (Entry& entry : entries()) {
    if (load_relaxed(entry.value) == id) store_relaxed(entry.value, 0);
  }
  // Last, in case the hook is abandoned: a fold may free a row without the tag, so nothing may still lead to it.
  keep_order();
  store_relaxed(row.stack_tag, 0);
}

void EarlyFolds::begin_fold(ProfileFile& profile, uint64_t most_rows, bool forgets) {
  most_rows_ = most_rows;
  // Some recursions hold much for a moment, and would be closed and opened by turns.
  const uint32_t closed = std::exchange(last_closed_, 0);
  if (closed != 0 && profile.at<TableId::rows>(closed).counts.live_bytes() <= 0)
    raises_ = std::min(raises_ + 1, kMostRaises);
  if (entries_ == nullptr || (!forgets && !is_full() && rows_ < most_rows)) return;
  wipe(entries_, entries().size_bytes());
  used_ = rows_ = 0;
  for (uint32_t id = 1; id < profile.size<TableId::rows>(); ++id) {
    if (format::Row& row = profile.at<TableId::rows>(id); takes_stacks(row)) row.stack_tag = 0;
  }
}

uint64_t EarlyFolds::learn(const ProfileFile& profile, OwnMemory& memory, uint32_t node) {
  return rows_ < most_rows_ && make_room(memory) ? learn_steps(profile, node) : kUnknown;
}

void EarlyFolds::review(const ProfileFile& profile, uint32_t node, uint64_t choice) {
  if (row_of(state_of(profile, node), choice) == 0 || !review_lock_.try_lock()) return;
  learn_steps(profile, node);
  review_lock_.unlock();
}

uint64_t EarlyFolds::learn_steps(const ProfileFile& profile, uint32_t node) {
  std::array<uint32_t, 1024> nodes{};
  size_t depth = 0;
  // The file may have been written over.
  for (uint32_t limit = profile.size<TableId::nodes>(); node != 0 && node < limit;) {
    const format::Node& frame = profile.at<TableId::nodes>(node);
    if (frame.module >= format::kModuleLimit) break;
    if (depth == nodes.size()) return kUnknown;
    nodes[depth++] = node;
    limit = std::exchange(node, frame.parent);
  }
  uint64_t state = kFirstState;
  while (depth-- != 0) {
    const format::Node& frame = profile.at<TableId::nodes>(nodes[depth]);
    const uint64_t key = key_of(state, make_place(frame.module, frame.offset()));
    state = find(key);
    if (state != kUnknown) continue;
    state = state_of(profile, nodes[depth]);
    if (state == kUnknown || !put(key, state)) return kUnknown;
  }
  return state;
}

void EarlyFolds::open(OwnMemory& memory, uint64_t state, uint64_t choice, uint32_t id, format::Row& row) {
  // The state has a row already if some of its stacks were stored whole for want of a step.
  if (state == kUnknown || row_of(state, choice) != 0 || !make_room(memory) || !put(key_of(~state, choice), id)) return;
  row.stack_tag = kTag;
  ++rows_;
}

}  // namespace heapmon
