// Finds the row of a stack that this thread has seen lately, without unwinding.
//
// The Memento's checks for a stack are words at fixed distances from the stack pointer: its *shape*. A call from the
// same pc and stack pointer hashes the words at those distances. If that hash, which also covers the shape, was seen
// after a real unwind, then an unwind now would read the same words, and give the same stack. The loads do not depend
// on one another, and callers with frames of equal size share a shape.
//
// Every word is read whether or not those before it matched, so only shapes on the thread's own stack are kept.
// Only the owning thread calls; nothing blocks.
#pragma once

#include <array>
#include <cstdint>

#include "core/unwind/memento.h"

namespace heapmon {

class RecentStacks {
 public:
  // `salt` stands for all else that picks the row. These return 0 for a stack that is not known.
  [[gnu::always_inline]] uint32_t find_quickly(Caller caller, uint64_t salt) const {
    return find_by(set_of(caller)[0], caller, salt);
  }
  uint32_t find_otherwise(Caller caller, uint64_t salt);

  // `stack` has just been unwound from `caller`. Returns whether another shape had to make way.
  bool add(Caller caller, const Memento& stack, uint64_t salt, uint32_t row);

  // Names need not be forgotten: a change of salt does that.
  void forget_shapes();

 private:
  // Distances in words from the innermost return address.
  using Group = std::array<uint16_t, 4>;

  // Equal return addresses at equal distances, as recursion leaves them. Comparing them is cheaper than hashing.
  struct Run {
    uint16_t first, stride, count;
  };

  struct Shape {
    uintptr_t pc;
    const uintptr_t* sp;
    uint64_t seed;
    uint16_t first_group, end_group;
    bool needs_bp;
    bool has_run;  // It is stored in the group after the last.
  };
  using Set = std::array<Shape, 2>;

  struct Name {
    uint64_t hash;
    uint32_t row;
  };

  static constexpr unsigned kSetBits = 9, kNameBits = 12;

  [[nodiscard]] const Set& set_of(Caller caller) const {
    return sets_[(caller.pc() + (reinterpret_cast<uintptr_t>(caller.sp) << 17)) * kGoldenRatio >> (64 - kSetBits)];
  }

  [[gnu::always_inline, gnu::no_sanitize("address", "thread")]] uint64_t hash_words(const Shape& shape, Caller caller,
                                                                                    uint64_t salt) const {
    const uintptr_t* words = caller.sp - 1;
    uint64_t hash = shape.seed;
    if (shape.needs_bp | shape.has_run) hash = hash_extras(shape, caller);
    const Group* group = &groups_[shape.first_group];
    const Group* const end = &groups_[shape.end_group];
    do {
      const uint64_t first = (words[(*group)[0]] + 0x2d358dcd) * (words[(*group)[1]] - 0x4b33a62f);
      const uint64_t second = (words[(*group)[2]] + 0x61c88647) * (words[(*group)[3]] - 0x1b873593);
      hash = hash * kGoldenRatio + (first + second);
    } while (++group != end);
    return (hash + salt) * kGoldenRatio;
  }

  [[nodiscard, gnu::always_inline]] uint64_t hash_extras(const Shape& shape, Caller caller) const {
    const uint64_t hash = shape.seed + (shape.needs_bp ? caller.bp : 0);
    if (!shape.has_run) [[likely]] {
      return hash;
    }
    const Group& run = groups_[shape.end_group];
    return is_unbroken(caller.sp - 1, {run[0], run[1], run[2]}) ? hash : ~hash;
  }

  [[gnu::always_inline]] uint32_t find_by(const Shape& shape, Caller caller, uint64_t salt) const {
    if (shape.pc != caller.pc() || shape.sp != caller.sp) [[unlikely]] {
      return 0;
    }
    const uint64_t hash = hash_words(shape, caller, salt);
    const Name& name = names_[hash >> (64 - kNameBits)];
    return name.hash == hash ? name.row : 0;
  }

  static bool is_unbroken(const uintptr_t* words, Run run);
  Shape write_shape(Caller caller, const Memento& stack);

  alignas(64) std::array<Set, size_t{1} << kSetBits> sets_;
  std::array<Name, size_t{1} << kNameBits> names_;
  size_t used_groups_;
  std::array<Group, 8192> groups_;
};

}  // namespace heapmon
