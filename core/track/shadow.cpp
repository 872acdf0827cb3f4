#include "core/track/shadow.h"

#include <algorithm>
#include <utility>

#include "core/base/hash.h"

namespace heapmon {
namespace {

constexpr size_t kPageWords = kSmallestPage / sizeof(uint64_t), kMiBWords = (size_t{1} << 20) / sizeof(uint64_t);

constexpr uint64_t kBytesPerBlock = 24;

// What the shadow may have beyond that: some bytes, and a part of the budget. The last of each is kept for patches.
struct Allowance {
  uint64_t free_bytes, budget_parts;
};
constexpr Allowance kForLeaves{2 << 20, 4}, kForPatches{5 << 19, 2};

// A place is busy once so many blocks have come to it within a moment.
constexpr unsigned kBusyBlocks = 192, kMomentMs = 64;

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

const Shadow::Region* Shadow::find_region(uintptr_t address) {
  const Region* region = place_of(address);
  return region != nullptr && load_acquire(region->key) == key_of(address) ? region : nullptr;
}

Shadow::Region* Shadow::add_region(uintptr_t address) {
  Region* region = place_of(address);
  if (region != nullptr && region->key == 0) {
    used_places_[region_count_++] = static_cast<uint16_t>(region - directory_.data());
    store_release(region->key, key_of(address));
  }
  return region;
}

uint64_t* Shadow::find_in_leaf(uintptr_t address, size_t shift) {
  const Region* region = find_region(address);
  return region != nullptr ? region->find(address, shift) : nullptr;
}

Shadow::Patch& Shadow::patch_place(uintptr_t key) {
  for (size_t at = mix(0, key);; ++at) {
    Patch& patch = patches_[at % kPatchPlaces];
    const uintptr_t found = load_acquire(patch.key);
    if (found == key || found == 0) return patch;
  }
}

uint64_t* Shadow::find_in_patch(uintptr_t address, size_t shift) {
  const Region* region = find_region(address);
  const uintptr_t key = patch_key(address, shift);
  // Whoever put a block in the patch saw its bit, and the allocator orders that before the block's free.
  if (region == nullptr || (load_relaxed(region->patch_bits[patch_bit(key) / 64]) >> patch_bit(key) % 64 & 1U) == 0)
    return nullptr;
  const Patch& patch = patch_place(key);
  return load_acquire(patch.key) == key ? patch.words + (address >> shift) % kPatchWords : nullptr;
}

uint64_t* Shadow::find_otherwise(uintptr_t address, size_t span) {
  uint64_t* word = find_in_leaf(address, shift_for(span));
  return word != nullptr ? word : find_in_patch(address, shift_for(span));
}

// A block stays where it was put, so it may be in a patch that a leaf has since covered.
uint64_t Shadow::take_otherwise(uintptr_t address, size_t span) {
  uint64_t* word = find_in_leaf(address, shift_for(span));
  if (word == nullptr || *word == 0) word = find_in_patch(address, shift_for(span));
  return word != nullptr ? std::exchange(*word, 0) : 0;
}

// Counts that collide or are lost only cost speed or some of the allowance.
bool Shadow::is_busy(uintptr_t key, uint64_t time_ms) {
  uint16_t& traffic = traffic_[mix(0, key) % traffic_.size()];
  const unsigned moment = time_ms / kMomentMs % 256;
  const unsigned before = load_relaxed(traffic);
  const unsigned blocks = before >> 8 == moment ? before % 256 : 0;
  if (blocks < kBusyBlocks) store_relaxed(traffic, static_cast<uint16_t>(moment << 8 | (blocks + 1)));
  return blocks == kBusyBlocks;
}

// How much would have to be borrowed for so many more words.
uint64_t Shadow::shortfall(uint64_t words, uint64_t free_bytes, const Means& means) const {
  const uint64_t needed = bytes() + words * sizeof(uint64_t) + means.hash_table_bytes;
  return needed - std::min(needed, free_bytes + budget_->lent() + means.live_blocks * kBytesPerBlock);
}

// A heap that grows upward tends to go on as it was.
bool Shadow::is_likely_dense(uintptr_t address, size_t shift) {
  constexpr size_t kSamples = 16;
  const size_t stride = leaf_words(shift) / kSamples;
  if (used_words_ < 2 * kMiBWords || stride < kPageWords) return false;
  const uint64_t* before = find_in_leaf(key_of(address) + 1 - 2 * kRegionBytes, shift);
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
  store_relaxed(used_words_, used_words_ + words);
  spare_.count -= words;
  uint64_t* leaf = spare_.words + spare_.count;
  // Huge pages would save more faults, but a virtual machine gives the free ones back to its host, and then they cost
  // several times as much.
  if (is_dense) populate(leaf, words * sizeof *leaf);
  return leaf;
}

void Shadow::add_leaf(uintptr_t address, size_t shift) {
  Region* region = add_region(address);
  if (region == nullptr) return;
  store_release(region->leaves[(shift - kLeastShift) / 2],
                new_leaf(leaf_words(shift), is_likely_dense(address, shift)));
}

void Shadow::add_patch(uintptr_t key) {
  Region* region = add_region(key);
  if (region == nullptr) return;
  uint64_t& bits = region->patch_bits[patch_bit(key) / 64];
  store_relaxed(bits, bits | uint64_t{1} << patch_bit(key) % 64);
  Patch& patch = patch_place(key);
  patch.words = new_leaf(kPatchWords, false);
  if (patch.words == nullptr) return;
  store_relaxed(patch_count_, patch_count_ + 1);
  store_release(patch.key, key);
}

uint64_t* Shadow::add(uintptr_t address, size_t span, const Means& means) {
  const size_t shift = shift_for(span);
  const auto leaf_loan = [&] { return shortfall(leaf_words(shift), kForLeaves.free_bytes, means); };
  const auto patch_loan = [&] { return shortfall(kPatchWords, kForPatches.free_bytes, means); };
  const auto may_have_leaf = [&] {
    const uint64_t loan = leaf_loan();
    return place_of(address) != nullptr &&
           (loan == 0 || (budget_->can_lend(loan, kForLeaves.budget_parts) &&
                          (budget_->is_unlimited() || is_busy(key_of(address) - shift, means.time_ms))));
  };
  const auto may_have_patch = [&] {
    const uint64_t loan = patch_loan();
    return load_relaxed(patch_count_) < kPatchPlaces / 2 &&
           (loan == 0 || budget_->can_lend(loan, kForPatches.budget_parts)) &&
           is_busy(patch_key(address, shift), means.time_ms);
  };
  if (!may_have_leaf() && !may_have_patch()) return nullptr;

  const Locked locked(lock_);
  if (uint64_t* word = find(address, span)) return word;
  if (may_have_leaf()) {
    budget_->lend(leaf_loan());
    add_leaf(address, shift);
  } else if (may_have_patch()) {
    budget_->lend(patch_loan());
    add_patch(patch_key(address, shift));
  }
  return find(address, span);
}

void Shadow::clear() {
  for_each_array([](uintptr_t, size_t, std::span<uint64_t> words) {
    wipe(words.data(), words.size_bytes());
    return true;
  });
}

}  // namespace heapmon
