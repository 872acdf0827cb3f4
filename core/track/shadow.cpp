#include "core/track/shadow.h"

#include <algorithm>

namespace heapmon {

// The leaf's place, or the empty one where it belongs; null if the directory is too full.
Shadow::Leaf* Shadow::place_of(Spot spot) {
  // Neighbouring leaves have neighbouring places, so a short stride would walk along all of them.
  constexpr size_t kStride = 0x9e37;
  for (size_t attempt = 0; attempt < 32; ++attempt) {
    Leaf& leaf = directory_[(spot.home() + attempt * kStride) % kPlaces];
    const uint64_t key = load_acquire(leaf.key);
    if (key == spot.key() || key == 0) return &leaf;
  }
  return nullptr;
}

uint64_t* Shadow::find(uintptr_t address, size_t span) {
  const Spot spot(address, span);
  const Leaf* leaf = place_of(spot);
  return leaf != nullptr && load_acquire(leaf->key) == spot.key() ? leaf->words + spot.index() : nullptr;
}

uint64_t* Shadow::new_leaf() {
  if (spare_leaves_ == 0) {
    // Few mappings for a large heap, and little address space for a small one.
    const size_t leaves = std::clamp<size_t>(leaf_count_ / 8, 1, 128);
    spare_ = memory_->map_array<uint64_t>(leaves * kLeafWords);
    if (spare_ == nullptr) return nullptr;
    spare_leaves_ = leaves;
  }
  return spare_ + --spare_leaves_ * kLeafWords;
}

uint64_t* Shadow::find_or_add(uintptr_t address, size_t span) {
  if (uint64_t* word = find(address, span)) return word;
  const Spot spot(address, span);
  const Locked locked(lock_);
  Leaf* leaf = place_of(spot);
  if (leaf == nullptr) return nullptr;
  if (leaf->key == 0) {
    leaf->words = new_leaf();
    if (leaf->words == nullptr) return nullptr;
    used_places_[leaf_count_++] = static_cast<uint16_t>(leaf - directory_.data());
    store_release(leaf->key, spot.key());
  }
  return leaf->words + spot.index();
}

void Shadow::clear() {
  for (size_t i = 0; i < leaf_count_; ++i) wipe(directory_[used_places_[i]].words, kLeafWords * sizeof(uint64_t));
}

}  // namespace heapmon
