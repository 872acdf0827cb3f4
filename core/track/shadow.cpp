#include "core/track/shadow.h"

#include <algorithm>

namespace heapmon {
namespace {

constexpr size_t kPageWords = kSmallestPage / sizeof(uint64_t), kMiBWords = (size_t{1} << 20) / sizeof(uint64_t);

// Other threads are using these words, and only a guess depends on them.
[[gnu::no_sanitize_thread]] bool has_any_block(const volatile uint64_t* page) {
  for (size_t i = 0; i < kPageWords; ++i) {
    if (page[i] != 0) return true;
  }
  return false;
}

}  // namespace

// The region's place, or the empty one where it belongs; null if the directory is too full.
Shadow::Region* Shadow::place_of(uintptr_t address) {
  // Neighbouring regions have neighbouring places, so a short stride would walk along all of them.
  constexpr size_t kStride = 0x278d;
  for (size_t attempt = 0; attempt < 32; ++attempt) {
    Region& region = directory_[(home_of(address) + attempt * kStride) % kPlaces];
    const uintptr_t key = load_acquire(region.key);
    if (key == key_of(address) || key == 0) return &region;
  }
  return nullptr;
}

uint64_t* Shadow::find(uintptr_t address, size_t span) {
  const Region* region = place_of(address);
  const bool is_known = region != nullptr && load_acquire(region->key) == key_of(address);
  return is_known ? region->find(address, shift_for(span)) : nullptr;
}

// A heap that grows upward tends to go on as it was.
bool Shadow::is_likely_dense(uintptr_t address, size_t shift) {
  constexpr size_t kSamples = 16;
  const size_t stride = leaf_words(shift) / kSamples;
  if (used_words_ < 2 * kMiBWords || stride < kPageWords) return false;
  const uint64_t* before = find(key_of(address) + 1 - 2 * kRegionBytes, size_t{1} << shift);
  for (size_t sample = 0; before != nullptr && has_any_block(before + sample * stride);) {
    if (++sample == kSamples) return true;
  }
  return false;
}

uint64_t* Shadow::new_leaf(size_t words, bool is_dense) {
  if (spare_.count < words) {
    // Few mappings for a large heap, and little address space for a small one.
    const size_t count = round_up(std::max(words, std::min(used_words_ / 8, 32 * kMiBWords)), kPageWords);
    auto* start = memory_->map_array<uint64_t>(count);
    if (start == nullptr) return nullptr;
    spare_ = {start, count};
  }
  used_words_ += words;
  spare_.count -= words;
  uint64_t* leaf = spare_.words + spare_.count;
  // Huge pages would save more faults, but a virtual machine gives the free ones back to its host, and then they cost
  // several times as much.
  if (is_dense) populate(leaf, words * sizeof *leaf);
  return leaf;
}

uint64_t* Shadow::find_or_add(uintptr_t address, size_t span) {
  if (uint64_t* word = find(address, span)) return word;
  const Locked locked(lock_);
  Region* region = place_of(address);
  if (region == nullptr) return nullptr;
  if (region->key == 0) {
    used_places_[region_count_++] = static_cast<uint16_t>(region - directory_.data());
    store_release(region->key, key_of(address));
  }
  const size_t shift = shift_for(span);
  uint64_t*& leaf = region->leaves[(shift - kLeastShift) / 2];
  if (leaf == nullptr) store_release(leaf, new_leaf(leaf_words(shift), is_likely_dense(address, shift)));
  return region->find(address, shift);
}

void Shadow::clear() {
  for_each_leaf([](uintptr_t, size_t shift, uint64_t* words) {
    wipe(words, leaf_words(shift) * sizeof(uint64_t));
    return true;
  });
}

}  // namespace heapmon
