#include "core/track/sparse_blocks.h"

#include <algorithm>

#include "core/base/assert.h"
#include "core/base/hash.h"

namespace heapmon {

template <class Entry>
size_t SparseBlocks::Table<Entry>::home(uintptr_t address) const {
  return (mix(0, address) >> 32) * capacity >> 32;
}

template <class Entry>
Entry& SparseBlocks::Table<Entry>::place_of(uintptr_t address) const {
  HEAPMON_ASSERT(count < capacity);  // Or the search would never end.
  size_t at = home(address);
  while (entries[at].key != 0 && entries[at].key != address) at = after(at);
  return entries[at];
}

// Moves later entries back into the gap, so that no search ends early.
template <class Entry>
Block SparseBlocks::Table<Entry>::take(uintptr_t address) {
  if (count == 0) return {};
  const Entry& entry = place_of(address);
  if (entry.key == 0) return {};
  const Block block = entry.block();
  auto gap = static_cast<size_t>(&entry - entries);
  const auto distance = [&](size_t from, size_t to) { return to >= from ? to - from : to + capacity - from; };
  for (size_t at = after(gap); entries[at].key != 0; at = after(at)) {
    if (distance(home(entries[at].key), at) < distance(gap, at)) continue;
    entries[gap] = entries[at];
    gap = at;
  }
  entries[gap].key = 0;
  --count;
  return block;
}

template <class Entry>
void SparseBlocks::Table<Entry>::clear() {
  if (count != 0) wipe(entries, capacity * sizeof(Entry));
  count = 0;
}

template <class Entry>
bool SparseBlocks::grow(Table<Entry>& table, Entry* first_entries) {
  const std::span<Entry> old(table.entries, table.capacity);
  if (old.empty()) {
    table = {first_entries, kFirstCapacity, 0};
    return true;
  }
  // In small steps, so that a block costs little more than its entry.
  const size_t capacity = round_up(old.size_bytes() * 6 / 5, kSmallestPage) / sizeof(Entry);
  auto* entries = memory_->map_array<Entry>(capacity);
  if (entries == nullptr) return false;
  table.entries = entries;
  table.capacity = capacity;
  for (const Entry& entry : old) {
    if (entry.key != 0) table.place_of(entry.key) = entry;
  }
  if (old.data() != first_entries) memory_->unmap(old.data());
  fetch_add(bytes_, (capacity - old.size()) * sizeof(Entry));
  return true;
}

void SparseBlocks::adjust_filter(uintptr_t address, int change) {
  uint8_t& count = filter_[filter_index(address)];
  if (count != UINT8_MAX) store_relaxed(count, static_cast<uint8_t>(count + change));
}

template <class Entry>
bool SparseBlocks::put(Table<Entry>& table, Entry* first_entries, uintptr_t address, const Block& block) {
  if (table.count >= table.capacity / 16 * 13 && !grow(table, first_entries)) return false;
  Entry& entry = table.place_of(address);
  if (entry.key == 0) {
    ++table.count;
    adjust_filter(address, 1);
  }
  entry = Entry::of(address, block);
  return true;
}

bool SparseBlocks::put(uintptr_t address, const Block& block) {
  const size_t index = shard_index(address);
  Shard& shard = shards_[index];
  const Locked locked(shard.lock);
  const bool is_narrow = NarrowEntry::suits(block);
  if (may_hold(address) && (is_narrow ? shard.wide.take(address) : shard.narrow.take(address)).row != 0) {
    adjust_filter(address, -1);
  }
  return is_narrow ? put(shard.narrow, first_narrow_[index].data(), address, block)
                   : put(shard.wide, first_wide_[index].data(), address, block);
}

Block SparseBlocks::take(uintptr_t address) {
  if (!may_hold(address)) return {};
  Shard& shard = shards_[shard_index(address)];
  const Locked locked(shard.lock);
  Block block = shard.narrow.take(address);
  if (block.row == 0) block = shard.wide.take(address);
  if (block.row != 0) adjust_filter(address, -1);
  return block;
}

void SparseBlocks::clear() {
  for (Shard& shard : shards_) {
    shard.narrow.clear();
    shard.wide.clear();
  }
  for (uint8_t& count : filter_) {
    if (count != 0) store_relaxed(count, 0);
  }
}

}  // namespace heapmon
