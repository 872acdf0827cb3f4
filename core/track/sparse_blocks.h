// The block table for all that the Shadow does not suit: large blocks, samples, pools, and the blocks of an allocator
// that cannot say how much room it gave. A hash table in shards, each with a lock, behind a filter that rules out
// most addresses in two instructions. Any thread may call.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/format/layout.h"
#include "core/os/own_memory.h"
#include "core/track/block.h"

namespace heapmon {

class SparseBlocks {
 public:
  void start(OwnMemory& memory) { memory_ = &memory; }

  [[nodiscard]] bool may_hold(uintptr_t address) const { return load_relaxed(filter_[filter_index(address)]) != 0; }

  // Replaces any block at the same address. False if there is no memory.
  bool put(uintptr_t address, const Block& block);
  Block take(uintptr_t address);

  // For a report on the running process, which reads the table from outside.
  [[nodiscard]] format::BlockTablePlace place() const {
    static_assert(offsetof(Shard, capacity) == offsetof(Shard, entries) + 8 && offsetof(Entry, address) == 0 &&
                  offsetof(Entry, size) == 8);
    return {reinterpret_cast<uintptr_t>(&shards_[0].entries), kShards, sizeof(Shard), sizeof(Entry), kSizeBits};
  }

  // These two need the other threads to keep out. `visit(address, block)` returns whether to go on.
  void clear();
  template <class Visit>
  bool for_each(Visit visit) const {
    for (const Shard& shard : shards_) {
      for (const Entry& entry : std::span(shard.entries, shard.capacity)) {
        if (entry.address != 0 && !visit(entry.address, entry.block())) return false;
      }
    }
    return true;
  }

 private:
  struct Entry {
    uintptr_t address;
    uint64_t size;
    uint64_t row : kRowBits;
    uint64_t birth : Birth::kBits;
    uint64_t weight_low : 20;

    [[nodiscard]] Block block() const {
      return {size & kSizeMask, static_cast<uint32_t>(row), static_cast<uint32_t>(birth),
              static_cast<uint32_t>(weight_low | size >> kSizeBits << 20)};
    }
  };
  // The rest of the weight lies above the size.
  static constexpr unsigned kSizeBits = 52;
  static constexpr uint64_t kSizeMask = (uint64_t{1} << kSizeBits) - 1;

  struct alignas(64) Shard {
    Lock lock;
    Entry* entries;
    size_t capacity, count;

    [[nodiscard]] size_t home(uintptr_t address) const;
    [[nodiscard]] size_t after(size_t at) const { return at + 1 == capacity ? 0 : at + 1; }
    [[nodiscard]] Entry& place_of(uintptr_t address) const;
    void remove(Entry& entry);
  };

  static constexpr size_t kShards = 64, kFirstCapacity = 16;
  static size_t filter_index(uintptr_t address) { return static_cast<uint16_t>(address >> 4); }
  // A function of the filter index, so that one lock covers both.
  static size_t shard_index(uintptr_t address) {
    return filter_index(address) * 0x9e37 % 0x10000 / (0x10000 / kShards);
  }
  bool grow(size_t index);
  void adjust_filter(uintptr_t address, int change);

  // How many blocks there are with each index. A count that reaches 255 stays there.
  std::array<uint8_t, 0x10000> filter_;
  std::array<Shard, kShards> shards_;
  OwnMemory* memory_;
  std::array<std::array<Entry, kFirstCapacity>, kShards> first_entries_;
};

}  // namespace heapmon
