#include "core/track/sparse_blocks.h"

#include <algorithm>

#include "core/base/assert.h"
#include "core/base/hash.h"

namespace heapmon {

size_t SparseBlocks::Shard::home(uintptr_t address) const { return (mix(0, address) >> 32) * capacity >> 32; }

SparseBlocks::Entry& SparseBlocks::Shard::place_of(uintptr_t address) const {
  HEAPMON_ASSERT(count < capacity);  // Or the search would never end.
  size_t at = home(address);
  while (entries[at].address != 0 && entries[at].address != address) at = after(at);
  return entries[at];
}

// Moves later entries back into the gap, so that no search ends early.
void SparseBlocks::Shard::remove(Entry& entry) {
  auto gap = static_cast<size_t>(&entry - entries);
  const auto distance = [&](size_t from, size_t to) { return to >= from ? to - from : to + capacity - from; };
  for (size_t at = after(gap); entries[at].address != 0; at = after(at)) {
    if (distance(home(entries[at].address), at) < distance(gap, at)) continue;
    entries[gap] = entries[at];
    gap = at;
  }
  entries[gap].address = 0;
  --count;
}

bool SparseBlocks::grow(size_t index) {
  Shard& shard = shards_[index];
  const std::span<Entry> old(shard.entries, shard.capacity);
  if (old.empty()) {
    shard.entries = first_entries_[index].data();
    shard.capacity = kFirstCapacity;
    return true;
  }
  // In small steps, so that a block costs little more than its entry.
  const size_t capacity = round_up(old.size_bytes() * 5 / 4, kSmallestPage) / sizeof(Entry);
  auto* entries = memory_->map_array<Entry>(capacity);
  if (entries == nullptr) return false;
  shard.entries = entries;
  shard.capacity = capacity;
  for (const Entry& entry : old) {
    if (entry.address != 0) shard.place_of(entry.address) = entry;
  }
  if (old.size() != kFirstCapacity) memory_->unmap(old.data());
  return true;
}

void SparseBlocks::adjust_filter(uintptr_t address, int change) {
  uint8_t& count = filter_[filter_index(address)];
  if (count != UINT8_MAX) store_relaxed(count, static_cast<uint8_t>(count + change));
}

bool SparseBlocks::put(uintptr_t address, const Block& block) {
  Shard& shard = shards_[shard_index(address)];
  const Locked locked(shard.lock);
  if (shard.count >= shard.capacity / 8 * 7 && !grow(shard_index(address))) return false;
  Entry& entry = shard.place_of(address);
  if (entry.address == 0) {
    ++shard.count;
    adjust_filter(address, 1);
  }
  entry = {address, block.size | uint64_t{block.weight} >> 20 << kSizeBits, block.row, block.birth, block.weight};
  return true;
}

Block SparseBlocks::take(uintptr_t address) {
  if (!may_hold(address)) return {};
  Shard& shard = shards_[shard_index(address)];
  const Locked locked(shard.lock);
  Entry& entry = shard.place_of(address);
  if (entry.address == 0) return {};
  const Block block = entry.block();
  shard.remove(entry);
  adjust_filter(address, -1);
  return block;
}

void SparseBlocks::clear() {
  for (Shard& shard : shards_) {
    if (shard.count != 0) wipe(shard.entries, shard.capacity * sizeof(Entry));
    shard.count = 0;
  }
  for (uint8_t& count : filter_) {
    if (count != 0) store_relaxed(count, 0);
  }
}

}  // namespace heapmon
