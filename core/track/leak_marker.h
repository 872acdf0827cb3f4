// The mark phase of the leak scan. One thread runs it while all others are stopped.
//
// Any word that points into a block keeps it, wherever in the block. Of the blocks left over, those that no other
// leads to are direct leaks and the rest are indirect; a cycle gets one direct leak, as in Valgrind's memcheck.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/base/scratch_vector.h"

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
    return word < block.end() || word == block.address ? &block : nullptr;
  }

  void add_root(uintptr_t word) { reach(word, MarkedBlock::kReached); }

  // Sets every block's holder. Returns false if memory ran out.
  bool finish() {
    follow_pending(MarkedBlock::kReached);
    for (uint32_t index = 0; index < blocks_.size(); ++index) {
      if (blocks_[index].holder != MarkedBlock::kUnreached) continue;
      reach(blocks_[index].address, index);
      follow_pending(index);
    }
    // A block that seemed a direct leak may have been reached from a later one, whose holder is settled first.
    for (uint32_t index = blocks_.size(); index-- > 0;) settle_if(index, blocks_[index].holder > index);
    for (uint32_t index = 0; index < blocks_.size(); ++index) settle_if(index, true);
    return !pending_.has_failed();
  }

 private:
  void reach(uintptr_t word, uint32_t holder) {
    MarkedBlock* block = block_at(word);
    if (block == nullptr || block->holder == MarkedBlock::kReached) return;
    const auto index = static_cast<uint32_t>(block - blocks_.data());
    if (block->holder == MarkedBlock::kUnreached) {
      block->holder = holder;
      pending_.push_back(index);
    } else if (block->holder == index) {
      block->holder = holder;
    }
  }

  void follow_pending(uint32_t holder) {
    while (!pending_.empty()) contents_(blocks_[pending_.pop_back()], [&](uintptr_t word) { reach(word, holder); });
  }

  void settle_if(uint32_t index, bool is_due) {
    uint32_t& holder = blocks_[index].holder;
    if (is_due && holder < MarkedBlock::kReached) holder = blocks_[holder].holder;
  }

  std::span<MarkedBlock> blocks_;
  Contents contents_;
  ScratchVector<uint32_t> pending_;
  uintptr_t lowest_ = 0;
  uintptr_t extent_ = 0;
};

}  // namespace heapmon
