// The block table for small blocks: one word for each, found from its address without a lock or an atomic operation.
//
// A block's *span* is the room that the allocator gave it. Blocks with a span of at least g bytes start at least g
// apart, so each has a word of its own in an array with one word for every g bytes. Each 2 MiB region of the heap has
// such a *leaf* for g = 8, 32, 128, 512 and 2048, mapped when it is needed, which costs 8 to 32 bytes for a block among
// its like. The allocator orders the owners of an address, and so the threads that use its word.
//
// A block among others of a very different size may cost a whole page. So leaves are mapped only while they and the
// hash table together stay within 24 bytes for each live block, and a little more. Past that, a stretch of the heap
// that is busy can get a *patch*, which is one page of a leaf, and the other blocks are left to the hash table.
//
// Any thread may call. Mapping a leaf or a patch takes a lock, and ends with a release of what leads to it. A thread
// that frees a block cannot miss its leaf or patch, because the program has ordered the free after the allocation.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "core/base/assert.h"
#include "core/os/own_memory.h"
#include "core/track/block.h"
#include "core/track/memory_budget.h"

namespace heapmon {

class Shadow {
 public:
  static constexpr size_t kLeastSpan = 8, kSpanLimit = 8192;

  // Whether a block may be kept here. The word has no room for address bit 3, which only the finest array implies.
  static bool suits(uintptr_t address, size_t span) {
    return span - kLeastSpan < kSpanLimit - kLeastSpan && address % (span < 32 ? 8 : 16) == 0;
  }

  static uint64_t pack(uintptr_t address, uint64_t size, uint32_t row, uint32_t birth) {
    HEAPMON_ASSERT(row != 0 && row >> kRowBits == 0 && birth >> Birth::kBits == 0 && size < kSpanLimit);
    return row | uint64_t{birth} << kRowBits | (size << kAddressBits | (address >> 4 & kAddressMask)) << kAddressShift;
  }
  static Block unpack(uint64_t word) {
    return {word >> (kAddressShift + kAddressBits), static_cast<uint32_t>(word & ((1U << kRowBits) - 1)),
            static_cast<uint32_t>(word >> kRowBits & ((1U << Birth::kBits) - 1)), 1};
  }

  void start(OwnMemory& memory, MemoryBudget& budget) {
    memory_ = &memory;
    budget_ = &budget;
  }

  // Null unless the region is at its first choice of place in the directory, and has the leaf.
  [[gnu::always_inline]] uint64_t* find_quickly(uintptr_t address, size_t span) {
    const Region& region = directory_[home_of(address)];
    if (load_acquire(region.key) != key_of(address)) [[unlikely]] {
      return nullptr;
    }
    return region.find(address, shift_for(span));
  }
  // The same, for a block that may be cold. Its span then comes from a cache miss, and the word from a second. Most
  // blocks are small, so the word for that case is fetched meanwhile.
  [[gnu::always_inline]] uint64_t* find_to_take(uintptr_t address, size_t span) {
    constexpr size_t kUsualShift = 5;
    const uint64_t* words = load_relaxed(directory_[home_of(address)].leaf(kUsualShift));
    const uintptr_t offset = (address % kRegionBytes >> kUsualShift) * sizeof *words;
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(words) + offset));
    return find_quickly(address, span);
  }

  // The word for a new block; null if there is neither a leaf nor a patch.
  uint64_t* find(uintptr_t address, size_t span) {
    uint64_t* word = find_quickly(address, span);
    return word != nullptr ? word : find_otherwise(address, span);
  }
  // What decides whether one can be afforded.
  struct Means {
    uint64_t live_blocks, hash_table_bytes, time_ms;
  };
  uint64_t* add(uintptr_t address, size_t span, const Means& means);
  // Empties a block's word, and returns what it held. 0 if the block is not here.
  uint64_t take(uintptr_t address, size_t span) {
    uint64_t* word = find_quickly(address, span);
    return word != nullptr && *word != 0 ? std::exchange(*word, 0) : take_otherwise(address, span);
  }
  [[nodiscard]] uint64_t bytes() const { return load_relaxed(used_words_) * sizeof(uint64_t); }

  // These two need the other threads to keep out. `visit(address, block)` returns whether to go on.
  void clear();
  template <class Visit>
  bool for_each(Visit visit) const {
    return for_each_array([&](uintptr_t first_address, size_t shift, std::span<const uint64_t> words) {
      for (size_t index = 0; index < words.size(); ++index) {
        const uint64_t word = words[index];
        if (word == 0) continue;
        const uintptr_t start = first_address + (index << shift);
        if (!visit(start | (word >> kAddressShift & kAddressMask) << 4, unpack(word))) return false;
      }
      return true;
    });
  }

 private:
  static constexpr unsigned kAddressShift = kRowBits + Birth::kBits, kAddressBits = 7;
  static constexpr uint64_t kAddressMask = (1U << kAddressBits) - 1;
  static constexpr size_t kRegionBytes = size_t{2} << 20, kPlaces = size_t{1} << 14;
  static constexpr size_t kLeastShift = 3, kMostShift = 11;
  static constexpr size_t kPatchWords = 512, kPatchPlaces = size_t{1} << 14;

  // The logarithm of g.
  static size_t shift_for(size_t span) { return (highest_bit(span) - 1) | 1; }
  static size_t leaf_words(size_t shift) { return kRegionBytes >> shift; }
  static uintptr_t key_of(uintptr_t address) { return address | (kRegionBytes - 1); }
  static size_t home_of(uintptr_t address) { return address / kRegionBytes % kPlaces; }

  struct alignas(64) Region {
    uintptr_t key;
    std::array<uint64_t*, (kMostShift - kLeastShift) / 2 + 1> leaves;
    // A bit for each of its patches, some shared. Without it, looking for a patch would be a cache miss.
    std::array<uint64_t, 2> patch_bits;

    // Spelled in bytes, because the compiler does not see that the shift is odd.
    [[nodiscard]] uint64_t* const& leaf(size_t shift) const {
      return *reinterpret_cast<uint64_t* const*>(reinterpret_cast<const char*>(leaves.data()) +
                                                 (shift - kLeastShift) * (sizeof(uint64_t*) / 2));
    }
    [[nodiscard, gnu::always_inline]] uint64_t* find(uintptr_t address, size_t shift) const {
      uint64_t* words = load_acquire(leaf(shift));
      if (words == nullptr) [[unlikely]] {
        return nullptr;
      }
      uint64_t* word = words + (address % kRegionBytes >> shift);
      if (word == nullptr) __builtin_unreachable();
      return word;
    }
  };

  // The key is the first address that it covers, plus the shift.
  struct Patch {
    uintptr_t key;
    uint64_t* words;
  };
  static uintptr_t patch_key(uintptr_t address, size_t shift) { return (address & -(kPatchWords << shift)) | shift; }

  static size_t patch_bit(uintptr_t key) { return (key / (kPatchWords << key % kPatchWords) + 11 * key) % 128; }

  // Mapped memory that no leaf has yet.
  struct Spare {
    uint64_t* words;
    size_t count;
  };

  template <class Visit>
  bool for_each_array(Visit visit) const {
    for (size_t i = 0; i < region_count_; ++i) {
      const Region& region = directory_[used_places_[i]];
      for (size_t shift = kLeastShift; shift <= kMostShift; shift += 2) {
        uint64_t* words = region.leaf(shift);
        if (words != nullptr && !visit(region.key + 1 - kRegionBytes, shift, std::span(words, leaf_words(shift))))
          return false;
      }
    }
    for (const Patch& patch : std::span(patches_).first(patch_count_ != 0 ? kPatchPlaces : 0)) {
      const size_t shift = patch.key % kPatchWords;
      if (patch.key != 0 && !visit(patch.key - shift, shift, std::span(patch.words, kPatchWords))) return false;
    }
    return true;
  }

  uint64_t* find_otherwise(uintptr_t address, size_t span);
  uint64_t take_otherwise(uintptr_t address, size_t span);
  Region* place_of(uintptr_t address);
  Patch& patch_place(uintptr_t key);
  const Region* find_region(uintptr_t address);
  Region* add_region(uintptr_t address);
  uint64_t* find_in_leaf(uintptr_t address, size_t shift);
  uint64_t* find_in_patch(uintptr_t address, size_t shift);
  bool is_busy(uintptr_t key, uint64_t time_ms);
  [[nodiscard]] uint64_t shortfall(uint64_t words, uint64_t free_bytes, const Means& means) const;
  void add_leaf(uintptr_t address, size_t shift);
  void add_patch(uintptr_t key);
  bool is_likely_dense(uintptr_t address, size_t shift);
  uint64_t* new_leaf(size_t words, bool is_dense);

  std::array<Region, kPlaces> directory_;
  OwnMemory* memory_;
  MemoryBudget* budget_;
  size_t patch_count_;
  alignas(64) Lock lock_;
  Spare spare_;
  size_t region_count_, used_words_;
  std::array<uint16_t, kPlaces> used_places_;
  std::array<Patch, kPatchPlaces> patches_;
  std::array<uint16_t, size_t{1} << 14> traffic_;  // By a hash of the place: a time, and the blocks since then.
};

}  // namespace heapmon
