#include "core/track/stack_table.h"

#include <algorithm>
#include <utility>

#include "core/track/block.h"

namespace heapmon {
namespace {

constexpr uint32_t kKinds = 4;
constexpr uint32_t overflow_row(format::Kind kind) { return 1 + static_cast<uint32_t>(kind); }

}  // namespace

void StackTable::Entry::set(uint64_t key, uint32_t id) {
  store_relaxed(key_low, static_cast<uint32_t>(key));
  store_relaxed(key_high, static_cast<uint32_t>(key >> 32));
  store_release(row, id);
}

void StackTable::Index::insert(uint64_t key, uint32_t row) const {
  size_t at = home(key);
  while (entries[at].row != 0) at = after(at);
  entries[at].set(key, row);
}

void StackTable::start(ProfileFile& profile, OwnMemory& memory, MemoryBudget& budget, uint32_t max_stacks,
                       const IdPool& modules) {
  static_assert(kFixedRows == 1 + kKinds);
  profile_ = &profile;
  memory_ = &memory;
  module_ids_ = &modules;
  limits_.start(budget, max_stacks);
  indexes_[0] = {first_entries_.data(), first_entries_.size()};
  index_ = indexes_.data();
  format::Row overflow{};
  overflow.node = profile.append<TableId::nodes>({0, 0, 0, format::kOverflowMark});
  for (uint32_t kind = 0; kind < kKinds; ++kind) {
    overflow.kind = kind;
    profile.append<TableId::rows>(overflow);
  }
  row_ids_.start(kFixedRows);
  node_ids_.start(profile.size<TableId::nodes>());
}

StackUsage StackTable::usage() const {
  return {row_ids_.used() - kFixedRows + refusals_, node_ids_.used(), module_ids_->used()};
}

void StackTable::look_at_limits() {
  if (limits_.is_reached(usage())) store_relaxed(is_full_, true);
}

bool StackTable::make_room() {
  const Index& old = *index_;
  if (row_ids_.used() < old.capacity / 4 * 3) return true;
  Index& larger = indexes_[static_cast<size_t>(index_ - indexes_.data()) + 1];
  larger = {memory_->map_array<Entry>(2 * old.capacity), 2 * old.capacity};
  if (larger.entries == nullptr) return false;
  for (const Entry& entry : std::span(old.entries, old.capacity)) {
    if (entry.row != 0) larger.insert(entry.key(), entry.row);
  }
  store_release(index_, &larger);
  // It stays mapped for threads that are still reading it: they find nothing, and look again under the lock.
  if (&old != indexes_.data()) release_pages(old.entries, old.capacity * sizeof(Entry));
  return true;
}

uint32_t StackTable::add(uint64_t key, const Memento& stack, Context context, uint64_t size) {
  // Each would be a cache miss in turn.
  for (const Memento::Frame& frame : stack.frames().last(std::min<size_t>(stack.frames().size(), 4))) {
    prefetch(node_slot(frame.hash));
  }
  const LockedUnstoppably locked(lock_);
  if (const uint32_t row = find(key)) return row;
  const uint32_t id = row_ids_.next();
  if (limits_.is_closed() || id >> kRowBits != 0 || !make_room()) {
    profile_->note_gap(format::kGapStackLimit);
    ++refusals_;
    look_at_limits();
    return overflow_row(context.kind);
  }
  const uint32_t node = store_frames(stack);
  if (node == 0 || !profile_->reserve(TableId::rows, id)) return overflow_row(context.kind);
  // In place, since a row is large and the caller's stack may be small.
  format::Row& row = profile_->at<TableId::rows>(id);
  row.node = node;
  row.thread = context.thread;
  row.scope = context.scope;
  row.first_size = size;
  row.depth = stack.frames().size() + (stack.end() == StackEnd::truncated ? 1 : 0);
  row.kind = static_cast<uint64_t>(context.kind);
  row.stack_tag = tag_of(stack);
  row_ids_.take_next();
  profile_->set_size(TableId::rows, row_ids_.end());
  index_->insert(key, id);
  look_at_limits();
  return id;
}

uint32_t StackTable::node_of(const Memento& stack) {
  const LockedUnstoppably locked(lock_);
  const uint32_t node = store_frames(stack);
  look_at_limits();
  return node;
}

uint32_t StackTable::node_of(std::span<const Place> innermost_first) {
  uint64_t hash = 0;
  uint32_t node = 0;
  for (size_t i = innermost_first.size(); i-- > 0;) {
    hash = mix(hash, innermost_first[i]);
    const uint32_t known = known_node(hash);
    node = known != 0 ? known : store_frame(hash, node, innermost_first[i]);
    if (node == 0) break;
  }
  return node;
}

uint32_t StackTable::node_of(Place place) {
  const LockedUnstoppably locked(lock_);
  const uint64_t hash = mix(static_cast<uint64_t>(StackEnd::outermost), place);
  const uint32_t known = known_node(hash);
  return known != 0 ? known : store_frame(hash, 0, place);
}

// A small process uses the start of the cache only, and so touches few of its pages.
StackTable::Entry& StackTable::node_slot(uint64_t hash) {
  const size_t used = profile_->size<TableId::nodes>() < 512 ? 1024 : recent_nodes_.size();
  return recent_nodes_[hash & (used - 1)];
}

uint32_t StackTable::known_node(uint64_t hash) {
  const Entry& entry = node_slot(hash);
  return entry.key() == hash ? entry.row : 0;
}

uint32_t StackTable::store_frame(uint64_t hash, uint32_t parent, Place place) {
  const uint32_t node = node_ids_.next();
  // The cache holds only nodes that were made since the last fold, so a parent's id is the smaller.
  HEAPMON_ASSERT(parent < node);
  if (!profile_->reserve(TableId::nodes, node)) return 0;
  profile_->at<TableId::nodes>(node) = {parent, static_cast<uint32_t>(place), static_cast<uint16_t>(place >> 32),
                                        static_cast<uint16_t>(place >> kPlaceOffsetBits)};
  node_ids_.take_next();
  profile_->set_size(TableId::nodes, node_ids_.end());
  node_slot(hash).set(hash, node);
  return node;
}

uint32_t StackTable::store_frames(const Memento& stack) {
  const std::span<const Memento::Frame> frames = stack.frames();
  size_t stored = frames.size();
  uint32_t node = 0;
  while (stored != 0 && (node = known_node(frames[stored - 1].hash)) == 0) --stored;
  if (stored == 0 && stack.end() != StackEnd::outermost) {
    const Place mark =
        make_place(stack.end() == StackEnd::truncated ? format::kTruncatedMark : format::kNoUnwindMark, 0);
    node = known_node(mark >> kPlaceOffsetBits);
    if (node == 0) node = store_frame(mark >> kPlaceOffsetBits, 0, mark);
    if (node == 0) return 0;
  }
  for (const Memento::Frame& frame : frames.subspan(stored)) {
    node = store_frame(frame.hash, node, frame.place);
    if (node == 0) break;
  }
  return node;
}

void StackTable::postpone_fold() {
  // A thread that a signal has stopped may be the reason, but none is stopped with this lock.
  const LockedUnstoppably locked(lock_);
  limits_.postpone(usage());
  store_relaxed(is_full_, false);
}

void StackTable::keep_frames(uint32_t node, IdPool* modules) {
  while (node_ids_.keep(node)) {
    const format::Node& frame = profile_->at<TableId::nodes>(node);
    if (modules != nullptr) modules->keep(frame.module);
    node = frame.parent;
  }
}

// Each entry is put in again, starting after an empty place, so that no search ends early.
void StackTable::drop_folded_entries() {
  const Index& index = *index_;
  size_t at = 0;
  while (index.entries[at].row != 0) ++at;
  for (size_t left = index.capacity; left != 0; --left, at = index.after(at)) {
    Entry& entry = index.entries[at];
    if (entry.row == 0) continue;
    const uint32_t row = std::exchange(entry.row, 0);
    if (format::is_whole(profile_->at<TableId::rows>(row))) index.insert(entry.key(), row);
  }
}

bool StackTable::keep_rows(IdPool* modules) {
  drop_folded_entries();
  const bool counts_rows = row_ids_.begin_census(*memory_);
  const bool counts_nodes = node_ids_.begin_census(*memory_);
  if (counts_nodes) wipe(recent_nodes_.data(), sizeof recent_nodes_);
  for (const bool is_whole : {true, false}) {
    uint64_t rows = 0;
    for (uint32_t id = kFixedRows; id < row_ids_.end(); ++id) {
      const format::Row& row = profile_->at<TableId::rows>(id);
      if (row.node == 0 || format::is_whole(row) != is_whole) continue;
      ++rows;
      if (counts_rows) row_ids_.keep(id);
      if (counts_nodes) keep_frames(row.node, modules);
    }
    if (is_whole) whole_ = {rows, node_ids_.used(), 0};
  }
  if (counts_rows) row_ids_.end_census();
  return counts_nodes;
}

void StackTable::end_fold() {
  refusals_ = 0;
  uint64_t& raised = profile_->header().statistics[Statistic::memory_raised_bytes];
  store_relaxed(raised, std::max(raised, limits_.end_fold(usage(), whole_)));
  store_relaxed(is_full_, false);
}

}  // namespace heapmon
