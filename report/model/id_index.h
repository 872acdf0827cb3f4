// Finds the id of an element that is kept elsewhere, by its hash.
//
// Reports intern millions of nodes and rows; at 8 bytes a slot and no allocation per element, this is several times
// faster and smaller than std::unordered_map.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace heapmon {

// Folds `value` into a running hash.
constexpr uint64_t mix_hash(uint64_t hash, uint64_t value) {
  hash = (std::rotl(hash, 23) ^ value) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
  return hash ^ hash >> 29;
}

class IdIndex {
 public:
  explicit IdIndex(size_t expected = 0) : slots_(std::bit_ceil(std::max<size_t>(16, expected + expected / 2 + 1))) {}

  // The id with this hash for which `is_same(id)` holds. If there is none, `fresh` is recorded and returned.
  template <typename IsSame>
  uint32_t find_or_add(uint64_t hash, uint32_t fresh, const IsSame& is_same) {
    if (used_ * 4 >= slots_.size() * 3) grow();
    const uint32_t tag = tag_of(hash);
    for (size_t at = home(tag);; at = next(at)) {
      Slot& slot = slots_[at];
      if (slot.tag == tag && is_same(slot.id)) return slot.id;
      if (slot.tag == 0) {
        slot = {tag, fresh};
        ++used_;
        return fresh;
      }
    }
  }

  void prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[home(tag_of(hash))]); }

 private:
  struct Slot {
    uint32_t tag = 0;  // 0 if unused.
    uint32_t id = 0;
  };

  static uint32_t tag_of(uint64_t hash) { return static_cast<uint32_t>(hash) | 1U << 31; }
  [[nodiscard]] size_t home(uint32_t tag) const { return tag & (slots_.size() - 1); }
  [[nodiscard]] size_t next(size_t at) const { return (at + 1) & (slots_.size() - 1); }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
      if (slot.tag == 0) continue;
      size_t at = home(slot.tag);
      while (slots_[at].tag != 0) at = next(at);
      slots_[at] = slot;
    }
  }

  std::vector<Slot> slots_;
  size_t used_ = 0;
};

}  // namespace heapmon
