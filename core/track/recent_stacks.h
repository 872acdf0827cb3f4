// Finds the row of a stack that this thread has seen lately, without unwinding.
//
// The Memento's checks for a stack are words at fixed distances from the stack pointer: its *shape*. A call from the
// same pc and stack pointer hashes the words at those distances. If that hash was seen with this shape after a real
// unwind, then an unwind now would read the same words, and give the same stack. The loads do not depend on one
// another, and callers with frames of equal size share a shape.
//
// A shape fills one cache line, with the row that it gave last: the processor works on that row while it is still
// checking the hash. The shape's other rows are found by their hashes in a second table.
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

  // `salt` stands for all else that picks the row. These give row 0 for a stack that is not known.
  [[gnu::always_inline]] TaggedRow find_quickly(Caller caller, uint64_t salt) {
    const uint64_t key = key_of(caller, salt);
    Shape& shape = first_place(key);
    if (shape.key != key) [[unlikely]] {
      return {};
    }
    const uint64_t hash = hash_words(shape, caller);
    if (hash != shape.hash && !find_name(shape, hash)) [[unlikely]] {
      return {};
    }
    return load_row(shape);
  }
  TaggedRow find_otherwise(Caller caller, uint64_t salt);

  // Whether the stack that was just unwound is so deep that keeping it displaces much.
  static bool is_long(const Memento& stack) { return stack.checks().size() > kOwnGroups * kGroupWords; }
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
    // In `more_groups_`: the shape's digest, then groups until one that starts with 0. 0 if there are none.
    uint16_t more;
  };

  struct alignas(64) Shape {
    uint64_t key, hash;
    uint32_t row;
    uint16_t tag;
    uint8_t groups;
    uint8_t extras;
    std::array<Group, kOwnGroups> distances;

    [[nodiscard]] const Rest& rest() const { return reinterpret_cast<const Rest&>(distances.back()); }
  };
  static constexpr uint8_t kNeedsBp = 1, kHasRest = 2;

  struct Name {
    uint64_t hash;
    TaggedRow row;
  };

  // Four polynomials, which the processor works on side by side.
  class Hash {
   public:
    [[gnu::always_inline]] Hash(const uintptr_t* words, const Group& group)
        : a_(at(words, group[0])), b_(at(words, group[1])), c_(at(words, group[2])), d_(at(words, group[3])) {}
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
    return caller.pc() * 0xd6e8feb86659fd93 + (reinterpret_cast<uintptr_t>(caller.sp) + salt) * kGoldenRatio;
  }
  // Spelled in bytes, so that the mask costs no instruction.
  [[gnu::always_inline]] Shape& first_place(uint64_t key) {
    static_assert(sizeof shapes_ == size_t{1} << 16);
    return *reinterpret_cast<Shape*>(reinterpret_cast<char*>(shapes_.data()) + (key >> 48 & shape_mask_));
  }
  // The other line of the same pair.
  Shape& second_place(uint64_t key) { return shapes_[static_cast<size_t>(&first_place(key) - shapes_.data()) ^ 1]; }
  Name& name_place(uint64_t whole) { return names_[whole >> (64 - kNameBits) & name_mask_]; }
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
    Hash hash(words, shape.distances[0]);
#pragma GCC unroll 4
    for (size_t group = 1; group < kOwnGroups; ++group) {
      if (group == shape.groups) break;
      hash.add(words, shape.distances[group]);
    }
    if (shape.extras == 0) return hash.value();
    if ((shape.extras & kNeedsBp) != 0) hash.add(caller.bp);
    if ((shape.extras & kHasRest) == 0) return hash.value();
    if (shape.rest().more != 0) {
      for (const Group* group = &more_groups_[shape.rest().more + 1]; (*group)[0] != 0; ++group)
        hash.add(words, *group);
    }
    const uint64_t value = hash.value();
    return is_unbroken(words, shape.rest()) ? value : ~value;
  }

  // In one load: what follows the tag lands in padding.
  [[gnu::always_inline]] static TaggedRow load_row(const Shape& shape) {
    TaggedRow row;
    __builtin_memcpy(&row, &shape.row, sizeof row);
    return row;
  }

  // Makes the row with this hash the shape's own, if there is one.
  bool find_name(Shape& shape, uint64_t hash);
  [[nodiscard]] uint64_t digest_of(const Shape& shape) const;
  size_t write_shape(Shape& shape, Caller caller, const Memento& stack);

  size_t shape_mask_, name_mask_, most_groups_;
  std::array<Shape, size_t{1} << kShapeBits> shapes_;
  std::array<Name, size_t{1} << kNameBits> names_;
  size_t used_groups_;
  bool has_shapes_;
  std::array<Group, 4096> more_groups_;
};

}  // namespace heapmon
