// Finds the row of a stack that this thread has seen lately, without unwinding.
//
// The Memento's checks for a stack are words at fixed distances from the stack pointer: its *shape*. A call from the
// same pc and stack pointer hashes the words at those distances. If that hash was seen with this shape after a real
// unwind, then an unwind now would read the same words, and give the same stack. The loads do not depend on one
// another, and callers with frames of equal size share a shape.
//
// A shape fills one cache line. A second table has the *names*: the row for each hash that was seen.
//
// Every word is read whether or not those before it matched, so only shapes on the thread's own stack are kept.
// A thread uses only the first quarter of the tables, unless it is told to enlarge them.
// Only the owning thread calls; nothing blocks.
#pragma once

#include <array>
#include <cstdint>

#include "core/track/block.h"
#include "core/unwind/memento.h"

namespace heapmon {

class RecentStacks {
 public:
  void start() {
    if (!is_large()) set_size(kSmallShift);
  }
  void enlarge() { set_size(0); }
  [[nodiscard]] bool is_large() const { return shape_mask_ == sizeof shapes_ - sizeof(Shape); }

  // `salt` stands for all else that picks the row. For a stack that is not known, these give null.
  [[gnu::always_inline]] const TaggedRow* find_quickly(Caller caller, uint64_t salt) {
    const uint64_t key = key_of(caller, salt);
    const Shape& shape = first_place(key);
    if (shape.key != key) [[unlikely]] {
      return nullptr;
    }
    return find_name(shape, caller);
  }
  const TaggedRow* find_otherwise(Caller caller, uint64_t salt);

  // `stack` has just been unwound from `caller`. Returns whether another shape had to make way.
  bool add(Caller caller, const Memento& stack, uint64_t salt, TaggedRow row);

  // Names need not be forgotten: a change of salt does that.
  void forget_shapes();

 private:
  static constexpr size_t kGroupWords = 4, kOwnGroups = 5;
  static constexpr unsigned kShapeBits = 10, kNameBits = 12, kSmallShift = 2;
  static constexpr uint64_t kStep = 0x6c8e9cf5;

  // Distances in words from the word below the stack pointer. The last group is filled up by repeating one.
  using Group = std::array<uint16_t, kGroupWords>;

  // Takes the place of a shape's last group if it has more to tell.
  struct Rest {
    // Equal return addresses at equal distances, as recursion leaves them. Comparing is cheaper than hashing.
    uint16_t run_first, run_stride, run_groups;
    // In `more_groups_`: groups until one that starts with 0. 0 if there are none.
    uint16_t more;

    [[nodiscard]] uint64_t run() const { return uint64_t{run_first} << 32 | uint64_t{run_stride} << 16 | run_groups; }
  };

  struct alignas(64) Shape {
    uint64_t key;
    uint64_t seed;  // Of its hashes. It stands for the key and the distances.
    uint8_t groups;
    uint8_t extras;
    alignas(8) std::array<Group, kOwnGroups> distances;

    [[nodiscard]] const Rest& rest() const { return reinterpret_cast<const Rest&>(distances.back()); }
  };
  static constexpr uint8_t kNeedsBp = 1, kHasRest = 2;
  // What hash_words() gives if a run is broken. No name has it.
  static constexpr uint64_t kBrokenRun = 1;

  struct Name {
    uint64_t hash;
    TaggedRow row;
  };

  // Four polynomials, which the processor works on side by side.
  class Hash {
   public:
    [[gnu::always_inline]] Hash(uint64_t seed, const uintptr_t* words, const Group& group)
        : a_(at(words, group[0]) + seed), b_(at(words, group[1])), c_(at(words, group[2])), d_(at(words, group[3])) {}
    [[gnu::always_inline]] void add(const uintptr_t* words, const Group& group) {
      a_ = a_ * kStep + at(words, group[0]);
      b_ = b_ * kStep + at(words, group[1]);
      c_ = c_ * kStep + at(words, group[2]);
      d_ = d_ * kStep + at(words, group[3]);
    }
    [[gnu::always_inline]] void add(uint64_t word) { a_ = a_ * kStep + word; }
    [[nodiscard, gnu::always_inline]] uint64_t value() const {
      return (a_ * 0x5bd1e995 + b_) * 0x27d4eb2f + (c_ * 0x4cf5ad43 + d_);
    }

   private:
    uint64_t a_, b_, c_, d_;
  };

  [[gnu::always_inline]] static uintptr_t at(const uintptr_t* words, size_t distance) {
    return StackMemory::word_at(reinterpret_cast<uintptr_t>(words + distance));
  }
  [[gnu::always_inline]] static uint64_t key_of(Caller caller, uint64_t salt) {
    return caller.pc() * 0x7feb352d + (reinterpret_cast<uintptr_t>(caller.sp) * 8 + salt);
  }
  // An offset in bytes into a table of 64 KiB, so that its mask is the only other instruction.
  template <class Table>
  [[gnu::always_inline]] static auto& place_in(Table& table, uint64_t key, uint32_t mask) {
    static_assert(sizeof table == size_t{1} << 16);
    const uint32_t offset = static_cast<uint32_t>(key) * 0x9e3779b1 >> 16 & mask;
    return *reinterpret_cast<typename Table::value_type*>(reinterpret_cast<char*>(table.data()) + offset);
  }
  [[gnu::always_inline]] Shape& first_place(uint64_t key) { return place_in(shapes_, key, shape_mask_); }
  // The other line of the same pair.
  Shape& second_place(uint64_t key) { return shapes_[static_cast<size_t>(&first_place(key) - shapes_.data()) ^ 1]; }
  [[gnu::always_inline]] Name& name_place(uint64_t hash) { return place_in(names_, hash, name_mask_); }
  void set_size(unsigned shift);

  [[gnu::always_inline]] static bool is_unbroken(const uintptr_t* words, const Rest& rest) {
    const size_t stride = rest.run_stride;
    const uintptr_t* word = words + rest.run_first;
    const uintptr_t value = at(word, 0);
    for (unsigned groups = rest.run_groups; groups != 0; --groups, word += kGroupWords * stride) {
      if (at(word, stride) != value || at(word, 2 * stride) != value || at(word, 3 * stride) != value ||
          at(word, 4 * stride) != value) [[unlikely]] {
        return false;
      }
    }
    return true;
  }

  [[nodiscard, gnu::always_inline]] uint64_t hash_words(const Shape& shape, Caller caller) const {
    const uintptr_t* words = caller.sp - 1;
    Hash hash(shape.seed, words, shape.distances[0]);
#pragma GCC unroll 4
    for (size_t group = 1; group < kOwnGroups; ++group) {
      if (group == shape.groups) break;
      hash.add(words, shape.distances[group]);
    }
    if (shape.extras == 0) [[likely]] {
      return hash.value();
    }
    if ((shape.extras & kNeedsBp) != 0) hash.add(caller.bp);
    if ((shape.extras & kHasRest) == 0) return hash.value();
    if (shape.rest().more != 0) {
      for (const Group* group = &more_groups_[shape.rest().more]; (*group)[0] != 0; ++group) hash.add(words, *group);
    }
    const uint64_t value = hash.value();
    return is_unbroken(words, shape.rest()) ? value : kBrokenRun;
  }

  [[gnu::always_inline]] const TaggedRow* find_name(const Shape& shape, Caller caller) {
    const uint64_t hash = hash_words(shape, caller);
    const Name& name = name_place(hash);
    if (name.hash != hash) [[unlikely]] {
      return nullptr;
    }
    return &name.row;
  }

  bool add_name(const Shape& shape, Caller caller, uint64_t seed, TaggedRow row);
  bool was_offered(uint64_t stack);
  void write_shape(Shape& shape, Caller caller, const Memento& stack);

  uint32_t shape_mask_, name_mask_;
  size_t most_groups_, used_groups_;
  bool has_shapes_;
  std::array<Shape, size_t{1} << kShapeBits> shapes_;
  std::array<Name, size_t{1} << kNameBits> names_;
  std::array<uint16_t, size_t{1} << kNameBits> offered_;  // Some bits of the hashes of stacks that were unwound.
  std::array<Group, 4096> more_groups_;
};

}  // namespace heapmon
