// The mark phase of the leak scan. One thread runs it while all others are stopped.
//
// Any word that points into a block keeps it, wherever in the block. Of the blocks left over, those that no other
// leads to are direct leaks and the rest are indirect; a cycle gets one direct leak, as in Valgrind's memcheck.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/os/scratch_vector.h"

namespace heapmon {

struct MarkedBlock {
  static constexpr uint32_t kUnreached = UINT32_MAX;
  static constexpr uint32_t kReached = UINT32_MAX - 1;

  uintptr_t address = 0;
  uint64_t size = 0;
  uint32_t row = 0;
  uint32_t holder = kUnreached;  // Or the index of the direct leak that leads here, which for that one is its own.

  [[nodiscard]] uintptr_t end() const { return address + size; }
};

// `Contents` is called as contents(block, visit), and calls visit(word) for each word of the block.
template <typename Contents>
class LeakMarker {
 public:
  // The blocks are sorted by address, and fewer than kReached.
  LeakMarker(std::span<MarkedBlock> blocks, Contents contents) : blocks_(blocks), contents_(contents) {
    if (blocks.empty()) return;
    lowest_ = blocks.front().address;
    extent_ = blocks.back().end() - lowest_;
  }

  [[nodiscard]] MarkedBlock* block_at(uintptr_t word) const {
    if (word - lowest_ > extent_ || blocks_.empty()) return nullptr;
    MarkedBlock& block = *(std::ranges::upper_bound(blocks_, word, {}, &MarkedBlock::address) - 1);
    // `new T[0]` may give the end of a block that holds only the count.
    const bool may_point_past = block.size == 0 || block.size == sizeof word;
    return word < block.end() || (may_point_past && word == block.end()) ? &block : nullptr;
  }

  void add_root(uintptr_t word) { reach(word, MarkedBlock::kReached); }

  // Sets every block's holder. Returns false if memory ran out.
  bool finish() {
    follow_pending(MarkedBlock::kReached);
    ScratchVector<uint32_t> starts;
    for (uint32_t index = 0; index < blocks_.size(); ++index) {
      if (lead_from(index)) starts.push_back(index);
    }
    // A start may lead to an earlier one, never to a later. Going backwards leaves those that none leads to.
    for (MarkedBlock& block : blocks_) {
      if (block.holder != MarkedBlock::kReached) block.holder = MarkedBlock::kUnreached;
    }
    while (!starts.empty()) lead_from(starts.pop_back());
    return !pending_.has_failed() && !starts.has_failed();
  }

 private:
  void reach(uintptr_t word, uint32_t holder) {
    MarkedBlock* block = block_at(word);
    if (block == nullptr || block->holder != MarkedBlock::kUnreached) return;
    block->holder = holder;
    pending_.push_back(static_cast<uint32_t>(block - blocks_.data()));
  }

  void follow_pending(uint32_t holder) {
    while (!pending_.empty()) contents_(blocks_[pending_.pop_back()], [&](uintptr_t word) { reach(word, holder); });
  }

  bool lead_from(uint32_t index) {
    if (blocks_[index].holder != MarkedBlock::kUnreached) return false;
    blocks_[index].holder = index;
    pending_.push_back(index);
    follow_pending(index);
    return true;
  }

  std::span<MarkedBlock> blocks_;
  Contents contents_;
  ScratchVector<uint32_t> pending_;
  uintptr_t lowest_ = 0;
  uintptr_t extent_ = 0;
};

}  // namespace heapmon
