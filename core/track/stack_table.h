// Gives each stack its rows in the profile.
//
// A row is found by a 64-bit hash of its stack, context and size class, without a lock. Making one takes a lock and
// stores the frames, sharing callers with earlier stacks as far as a cache of fixed size remembers them.
// The table says when it is full, and takes new stacks all the same until folding.h has made room.
// Any thread may call.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/track/fold_plan.h"
#include "core/track/id_pool.h"
#include "core/track/profile_file.h"
#include "core/track/stack_limits.h"
#include "core/unwind/memento.h"

namespace heapmon {

// Who allocates, and what: all that tells two rows of one stack and size class apart.
struct Context {
  uint16_t thread;
  uint16_t scope;
  format::Kind kind;

  [[nodiscard]] uint64_t word() const {
    return uint64_t{thread} << 8 | uint64_t{scope} << 24 | static_cast<uint64_t>(kind) << 40;
  }
};

class StackTable {
 public:
  // The placeholder, and an overflow row for each kind.
  static constexpr uint32_t kFixedRows = 5;

  void start(ProfileFile& profile, OwnMemory& memory, MemoryBudget& budget, uint32_t max_stacks, const IdPool& modules);

  static uint64_t choice_of(Context context, uint64_t size) { return context.word() | format::size_class(size); }
  static uint64_t key_of(const Memento& stack, Context context, uint64_t size) {
    return mix(stack.frames().back().hash, choice_of(context, size));
  }

  static uint16_t tag_of(const Memento& stack) { return static_cast<uint16_t>(stack.frames().back().hash); }

  // 0 if the row is yet to be made. An index is published after its entries, and an entry's `row` after its key, the
  // row itself and its frames.
  [[nodiscard]] uint32_t find(uint64_t key) const {
    const Index* index = load_acquire(index_);
    for (size_t at = index->home(key);; at = index->after(at)) {
      const Entry& entry = index->entries[at];
      const uint32_t row = load_acquire(entry.row);
      if (row == 0 || entry.key() == key) return row;
    }
  }

  // Never fails: a stack that cannot be kept gets its kind's overflow row.
  uint32_t add(uint64_t key, const Memento& stack, Context context, uint64_t size);

  // These return 0 if there is no room.
  uint32_t node_of(const Memento& stack);
  uint32_t node_of(Place place);
  uint32_t node_of(std::span<const Place> innermost_first);

  [[nodiscard]] bool is_full() const { return load_relaxed(is_full_); }
  void postpone_fold();

  // The rest is for the thread that is folding.
  FoldQuota begin_fold() { return limits_.begin_fold(usage()); }
  FoldPlan::Lessons& lessons() { return lessons_; }
  // Frees the rows that have no stack, and the nodes that neither a row leads to nor `name_others(keep)` passes to
  // `keep`. Tells `modules`, if it is not null, which of them are left. False if there was no memory for that.
  template <class NameOthers>
  bool free_unused(IdPool* modules, NameOthers name_others) {
    if (!keep_rows(modules)) return false;
    name_others([&](uint32_t node) { keep_frames(node, modules); });
    node_ids_.end_census();
    return true;
  }
  void end_fold();

 private:
  struct Entry {
    uint32_t key_low, key_high, row;

    [[nodiscard]] uint64_t key() const { return uint64_t{load_relaxed(key_high)} << 32 | load_relaxed(key_low); }
    void set(uint64_t key, uint32_t id);
  };

  struct Index {
    Entry* entries;
    size_t capacity;

    [[nodiscard]] size_t home(uint64_t key) const { return (key >> 32) * capacity >> 32; }
    [[nodiscard]] size_t after(size_t at) const { return at + 1 == capacity ? 0 : at + 1; }
    void insert(uint64_t key, uint32_t row) const;
  };

  [[nodiscard]] StackUsage usage() const;
  void look_at_limits();
  bool keep_rows(IdPool* modules);
  void keep_frames(uint32_t node, IdPool* modules);
  void drop_folded_entries();
  bool make_room();
  uint32_t store_frames(const Memento& stack);
  uint32_t store_frame(uint64_t hash, uint32_t parent, Place place);
  uint32_t known_node(uint64_t hash);
  Entry& node_slot(uint64_t hash);

  const Index* index_;
  alignas(64) Lock lock_;
  ProfileFile* profile_;
  OwnMemory* memory_;
  bool is_full_;
  IdPool row_ids_, node_ids_;
  const IdPool* module_ids_;
  StackLimits limits_;
  uint64_t refusals_;  // Since the last fold. They bring the next one nearer, as rows do.
  StackUsage whole_;
  FoldPlan::Lessons lessons_;
  std::array<Index, 32> indexes_;
  std::array<Entry, 256> first_entries_;
  std::array<Entry, size_t{1} << 16> recent_nodes_;
};

}  // namespace heapmon
