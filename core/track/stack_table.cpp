#include "core/track/stack_table.h"

#include <algorithm>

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

void StackTable::start(ProfileFile& profile, OwnMemory& memory, uint32_t max_stacks) {
  profile_ = &profile;
  memory_ = &memory;
  max_stacks_ = max_stacks;
  indexes_[0] = {first_entries_.data(), first_entries_.size()};
  index_ = indexes_.data();
  format::Row overflow{};
  overflow.node = node_of(make_place(format::kOverflowMark, 0));
  for (uint32_t kind = 0; kind < kKinds; ++kind) {
    overflow.kind = kind;
    profile.append<TableId::rows>(overflow);
  }
}

bool StackTable::make_room() {
  const Index& old = *index_;
  if (profile_->size<TableId::rows>() < old.capacity / 4 * 3) return true;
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
  const LockedUnstoppably locked(lock_);
  if (const uint32_t row = find(key)) return row;
  if (profile_->size<TableId::rows>() > max_stacks_ + kKinds || !make_room()) {
    profile_->note_gap(format::kGapStackLimit);
    return overflow_row(context.kind);
  }
  const uint32_t node = store_frames(stack);
  const uint32_t id = profile_->size<TableId::rows>();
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
  profile_->set_size(TableId::rows, id + 1);
  HEAPMON_ASSERT(id < index_->capacity);
  index_->insert(key, id);
  return id;
}

uint32_t StackTable::node_of(const Memento& stack) {
  const LockedUnstoppably locked(lock_);
  return store_frames(stack);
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
  const uint32_t node =
      profile_->append<TableId::nodes>({parent, static_cast<uint32_t>(place), static_cast<uint16_t>(place >> 32),
                                        static_cast<uint16_t>(place >> kPlaceOffsetBits)});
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

}  // namespace heapmon
