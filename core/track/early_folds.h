// A recursive program can make new stacks faster than they can be stored and folded. So a fold remembers the folded
// rows that many stacks went into, and from then on a stack that would end up in one of them is charged to it at once.
// Such a row has lost only repeats. If it comes to hold more than a little memory, it takes no more stacks, so that a
// leak is kept whole.
//
// What a stack folds to depends only on its innermost frame, and on what the rest folds to. The table therefore holds
// the steps of an automaton that reads frames from the outermost inward, and whose *state* is the hash of a folded
// stack. A hook takes one step for each frame that changed, and gives up at the first step that is not known.
//
// The thread that is folding opens rows and enlarges the table, while the others are held. In between, any thread may
// read, close a row or review a stack. Nothing blocks.
#pragma once

#include <cstdint>
#include <span>

#include "core/track/fold_plan.h"
#include "core/track/profile_file.h"

namespace heapmon {

class EarlyFolds {
 public:
  static constexpr uint64_t kFirstState = 1, kUnknown = 0;

  [[nodiscard]] bool is_empty() const { return rows_ == 0; }
  [[nodiscard]] uint64_t step(uint64_t state, Place frame) const { return find(key_of(state, frame)); }
  // `choice` stands for all else that picks a row. 0 if the stack is to be kept whole.
  [[nodiscard]] uint32_t row_of(uint64_t state, uint64_t choice) const {
    return static_cast<uint32_t>(find(key_of(~state, choice)));
  }

  static bool takes_stacks(const format::Row& row) {
    return !format::is_whole(row) && load_relaxed(row.stack_tag) == kTag;
  }
  // The live bytes past which such a row is to be closed.
  [[nodiscard]] int64_t allowance() const { return kFirstAllowance << 2 * raises_; }
  // Threads must then forget the rows that they have cached, and that request orders these stores before their reads.
  void close(uint32_t id, format::Row& row);

  // For a stack that was stored whole: learns its steps, if that is all that kept it from an open row. Needs a shield.
  void review(const ProfileFile& profile, uint32_t node, uint64_t choice);

  // The rest is for the thread that is folding. With `forgets`, all rows become ordinary folded ones again.
  void begin_fold(ProfileFile& profile, uint64_t most_rows, bool forgets);
  // Learns the steps of the whole stack that ends at `node`, and returns its state.
  uint64_t learn(const ProfileFile& profile, OwnMemory& memory, uint32_t node);
  void open(OwnMemory& memory, uint64_t state, uint64_t choice, uint32_t id, format::Row& row);

 private:
  static constexpr uint16_t kTag = 0xfffe;
  static constexpr int64_t kFirstAllowance = 64 << 10;
  static constexpr unsigned kMostRaises = 2;
  static constexpr unsigned kFirstBits = 10, kMostBits = 15;

  struct Entry {
    uint64_t key, value;
  };

  // A state is a hash already, and the next step has to wait for no multiplication.
  static uint64_t key_of(uint64_t state, uint64_t word) { return state + mix(0, word); }
  [[nodiscard]] Entry& place_of(uint64_t key) const {
    size_t at = key & mask_;
    for (uint64_t found = 0; (found = load_acquire(entries_[at].key)) != key && found != 0;) at = (at + 1) & mask_;
    return entries_[at];
  }
  [[nodiscard]] std::span<Entry> entries() const { return {entries_, entries_ != nullptr ? mask_ + 1 : 0}; }
  [[nodiscard]] bool is_full() const { return used_ >= size_t{1} << (kMostBits - 1); }
  bool make_room(OwnMemory& memory);
  [[nodiscard]] uint64_t find(uint64_t key) const {
    const Entry& entry = place_of(key);
    // Another thread may just have filled the empty place. A key is published after its value.
    return load_acquire(entry.key) == key ? load_relaxed(entry.value) : 0;
  }
  bool put(uint64_t key, uint64_t value);
  uint64_t learn_steps(const ProfileFile& profile, uint32_t node);

  Entry* entries_;
  uint64_t mask_, used_, rows_, most_rows_;
  unsigned raises_;
  uint32_t last_closed_;
  Lock review_lock_;
};

}  // namespace heapmon
