// The block table for small blocks: one word for each, found from its address without a lock or an atomic operation.
//
// A block's *span* is the room that the allocator gave it. Blocks with a span of at least g bytes start at least g
// apart, so each has a word of its own in an array with one word for every g bytes. Each 2 MiB region of the heap has
// such a *leaf* for g = 8, 32, 128, 512 and 2048, mapped when it is needed, which costs 8 to 32 bytes for a block among
// its like. The allocator orders the owners of an address, and so the threads that use its word.
//
// Any thread may call. Mapping a leaf takes a lock.
#pragma once

#include <array>
#include <cstdint>

#include "core/base/assert.h"
#include "core/os/own_memory.h"
#include "core/track/block.h"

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

  void start(OwnMemory& memory) { memory_ = &memory; }

  // Null unless the region is at its first choice of place in the directory, and has the leaf.
  [[gnu::always_inline]] uint64_t* find_quickly(uintptr_t address, size_t span) {
    const Region& region = directory_[home_of(address)];
    if (load_acquire(region.key) != key_of(address)) [[unlikely]] {
      return nullptr;
    }
    return region.find(address, shift_for(span));
  }

  // Null if there is no leaf, or none can be made.
  uint64_t* find(uintptr_t address, size_t span);
  uint64_t* find_or_add(uintptr_t address, size_t span);

  // These two need the other threads to keep out. `visit(address, block)` returns whether to go on.
  void clear();
  template <class Visit>
  bool for_each(Visit visit) const {
    return for_each_leaf([&](uintptr_t region_start, size_t shift, const uint64_t* words) {
      for (size_t index = 0; index < leaf_words(shift); ++index) {
        const uint64_t word = words[index];
        if (word == 0) continue;
        const uintptr_t start = region_start + (index << shift);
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

  // The logarithm of g.
  static size_t shift_for(size_t span) { return (highest_bit(span) - 1) | 1; }
  static size_t leaf_words(size_t shift) { return kRegionBytes >> shift; }
  static uintptr_t key_of(uintptr_t address) { return address | (kRegionBytes - 1); }
  static size_t home_of(uintptr_t address) { return address / kRegionBytes % kPlaces; }

  struct alignas(64) Region {
    uintptr_t key;
    std::array<uint64_t*, (kMostShift - kLeastShift) / 2 + 1> leaves;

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

  // Mapped memory that no leaf has yet.
  struct Spare {
    uint64_t* words;
    size_t count;
  };

  template <class Visit>
  bool for_each_leaf(Visit visit) const {
    for (size_t i = 0; i < region_count_; ++i) {
      const Region& region = directory_[used_places_[i]];
      for (size_t shift = kLeastShift; shift <= kMostShift; shift += 2) {
        uint64_t* words = region.leaf(shift);
        if (words != nullptr && !visit(region.key + 1 - kRegionBytes, shift, words)) return false;
      }
    }
    return true;
  }

  Region* place_of(uintptr_t address);
  bool is_likely_dense(uintptr_t address, size_t shift);
  uint64_t* new_leaf(size_t words, bool is_dense);

  std::array<Region, kPlaces> directory_;
  OwnMemory* memory_;
  Lock lock_;
  Spare spare_;
  size_t region_count_, used_words_;
  std::array<uint16_t, kPlaces> used_places_;
};

}  // namespace heapmon
