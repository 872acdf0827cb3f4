// The block table for all that the Shadow does not suit or cannot afford: large blocks, samples, pools, and the blocks
// of an allocator that cannot say how much room it gave. A hash table in shards, each with a lock, behind a filter that
// rules out most addresses in two instructions. Any thread may call.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "core/format/layout.h"
#include "core/host/resident_size.h"
#include "core/os/own_memory.h"
#include "core/track/block.h"

namespace heapmon {

class SparseBlocks {
 public:
  void start(OwnMemory& memory) { memory_ = &memory; }

  // Relaxed, since the program orders a free after its allocation, and other blocks take away only their own counts.
  [[nodiscard]] bool may_hold(uintptr_t address) const { return load_relaxed(filter_[filter_index(address)]) != 0; }

  // Replaces any block at the same address. False if there is no memory.
  bool put(uintptr_t address, const Block& block);
  Block take(uintptr_t address);
  [[nodiscard]] uint64_t bytes() const { return load_relaxed(bytes_); }

  // For a report on the running process, which reads the large blocks from outside.
  [[nodiscard]] format::BlockTablePlace place() const {
    static_assert(offsetof(Table<WideEntry>, capacity) == 8 && offsetof(WideEntry, key) == 0);
    return {reinterpret_cast<uintptr_t>(&shards_[0].wide), kShards, sizeof(Shard), sizeof(WideEntry),
            WideEntry::kSizeBits};
  }

  // These two need the other threads to keep out. `visit(address, block)` returns whether to go on.
  void clear();
  template <class Visit>
  bool for_each(Visit visit) const {
    return std::ranges::all_of(
        shards_, [&](const Shard& shard) { return shard.narrow.for_each(visit) && shard.wide.for_each(visit); });
  }

 private:
  // For the small blocks, which may be very many. With the table's empty places one costs 20 to 24 bytes.
  struct NarrowEntry {
    uintptr_t key;
    uint64_t size : 64 - kRowBits - Birth::kBits;
    uint64_t row : kRowBits;
    uint64_t birth : Birth::kBits;

    static bool suits(const Block& block) { return block.weight == 1 && !may_be_untouched(block.size); }
    static NarrowEntry of(uintptr_t address, const Block& block) {
      return {address, block.size, block.row, block.birth};
    }
    [[nodiscard]] Block block() const { return {size, static_cast<uint32_t>(row), static_cast<uint32_t>(birth), 1}; }
  };

  struct WideEntry {
    // The rest of the weight lies above the size.
    static constexpr unsigned kSizeBits = 52, kLowBits = 20;

    uintptr_t key;
    uint64_t size : kSizeBits;
    uint64_t weight_high : 64 - kSizeBits;
    uint64_t row : kRowBits;
    uint64_t birth : Birth::kBits;
    uint64_t weight_low : kLowBits;

    static WideEntry of(uintptr_t address, const Block& block) {
      return {address, block.size, block.weight >> kLowBits, block.row, block.birth, block.weight};
    }
    [[nodiscard]] Block block() const {
      return {size, static_cast<uint32_t>(row), static_cast<uint32_t>(birth),
              static_cast<uint32_t>(weight_low | uint64_t{weight_high} << kLowBits)};
    }
  };

  template <class Entry>
  struct Table {
    Entry* entries;
    size_t capacity, count;

    [[nodiscard]] size_t home(uintptr_t address) const;
    [[nodiscard]] size_t after(size_t at) const { return at + 1 == capacity ? 0 : at + 1; }
    [[nodiscard]] Entry& place_of(uintptr_t address) const;
    Block take(uintptr_t address);
    void clear();
    template <class Visit>
    bool for_each(Visit& visit) const {
      return std::all_of(entries, entries + capacity, [&](const Entry& entry) {
        return entry.key == 0 || visit(uintptr_t{entry.key}, entry.block());
      });
    }
  };

  struct alignas(64) Shard {
    Lock lock;
    Table<NarrowEntry> narrow;
    Table<WideEntry> wide;
  };

  static constexpr size_t kShards = 64, kFirstCapacity = 16;
  static size_t filter_index(uintptr_t address) { return static_cast<uint16_t>(address >> 4); }
  // A function of the filter index, so that one lock covers both.
  static size_t shard_index(uintptr_t address) {
    return filter_index(address) * 0x9e37 % 0x10000 / (0x10000 / kShards);
  }
  template <class Entry>
  bool grow(Table<Entry>& table, Entry* first_entries);
  template <class Entry>
  bool put(Table<Entry>& table, Entry* first_entries, uintptr_t address, const Block& block);
  void adjust_filter(uintptr_t address, int change);

  // How many blocks there are with each index. A count that reaches 255 stays there.
  std::array<uint8_t, 0x10000> filter_;
  std::array<Shard, kShards> shards_;
  OwnMemory* memory_;
  uint64_t bytes_;
  std::array<std::array<NarrowEntry, kFirstCapacity>, kShards> first_narrow_;
  std::array<std::array<WideEntry, kFirstCapacity>, kShards> first_wide_;
};

}  // namespace heapmon
