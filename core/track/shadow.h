// The block table for small blocks: one word for each, found from its address without a lock or an atomic operation.
//
// A block's *span* is the room that the allocator gave it. Blocks with a span of at least g bytes start at least g
// apart, so each has a word of its own in an array with one word for every g bytes. There is such an array for
// g = 8, 32, 128, 512 and 2048, mapped in leaves as they are needed, which costs 8 to 32 bytes for a block among its
// like. The allocator orders the owners of an address, and so the threads that use its word.
//
// Any thread may call. Mapping a leaf takes a lock.
#pragma once

#include <array>
#include <cstdint>

#include "core/base/own_memory.h"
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
    return row | uint64_t{birth} << kRowBits | (address >> 4 & kAddressMask) << kAddressShift | size << kSizeShift;
  }
  static Block unpack(uint64_t word) {
    return {word >> kSizeShift, static_cast<uint32_t>(word & ((1U << kRowBits) - 1)),
            static_cast<uint32_t>(word >> kRowBits & ((1U << Birth::kBits) - 1)), 1};
  }

  void start(OwnMemory& memory) { memory_ = &memory; }

  // Null unless the leaf is at its first choice of place in the directory.
  [[gnu::always_inline]] uint64_t* find_quickly(uintptr_t address, size_t span) {
    const Spot spot(address, span);
    const Leaf& leaf = directory_[spot.home()];
    if (load_acquire(leaf.key) != spot.key()) [[unlikely]] {
      return nullptr;
    }
    uint64_t* word = leaf.words + spot.index();
    if (word == nullptr) __builtin_unreachable();
    return word;
  }

  // Null if there is no leaf, or none can be made.
  uint64_t* find(uintptr_t address, size_t span);
  uint64_t* find_or_add(uintptr_t address, size_t span);

  // These two need the other threads to keep out. `visit(address, block)` returns whether to go on.
  void clear();
  template <class Visit>
  bool for_each(Visit visit) const {
    for (size_t i = 0; i < leaf_count_; ++i) {
      const Leaf& leaf = directory_[used_places_[i]];
      const auto shift = static_cast<unsigned>(leaf.key & 15);
      for (size_t index = 0; index < kLeafWords; ++index) {
        const uint64_t word = leaf.words[index];
        if (word == 0) continue;
        const uintptr_t start = (leaf.key >> 4 << kLeafBits | index) << shift;
        if (!visit(start | (word >> kAddressShift & kAddressMask) << 4, unpack(word))) return false;
      }
    }
    return true;
  }

 private:
  static constexpr unsigned kAddressShift = kRowBits + Birth::kBits, kSizeShift = kAddressShift + 7;
  static constexpr uint64_t kAddressMask = 127;
  static constexpr unsigned kLeafBits = 15;
  static constexpr size_t kLeafWords = size_t{1} << kLeafBits, kPlaces = size_t{1} << 16;

  class Spot {
   public:
    Spot(uintptr_t address, size_t span)
        : shift_(static_cast<unsigned>((63 ^ __builtin_clzll(span)) - 1) | 1), granule_(address >> shift_) {}
    [[nodiscard]] uint64_t key() const { return granule_ >> kLeafBits << 4 | shift_; }
    [[nodiscard]] size_t home() const { return ((granule_ >> kLeafBits) + (shift_ << 12)) % kPlaces; }
    [[nodiscard]] size_t index() const { return granule_ % kLeafWords; }

   private:
    unsigned shift_;
    uintptr_t granule_;
  };

  struct Leaf {
    uint64_t key;
    uint64_t* words;
  };

  Leaf* place_of(Spot spot);
  uint64_t* new_leaf();

  std::array<Leaf, kPlaces> directory_;
  OwnMemory* memory_;
  Lock lock_;
  uint64_t* spare_;
  size_t spare_leaves_, leaf_count_;
  std::array<uint16_t, kPlaces> used_places_;
};

}  // namespace heapmon
