// What is known about the code at each return address: its module and its Rule. All threads share it.
//
// Looking up takes no lock, and writes only on a miss. The first address in a module takes a lock while the module
// is given its id. An entry is stored as (pc ^ rule, rule), so one that is half-written matches no address.
// The table starts as one page, since a small process would pay for a page with nearly every address. When it grows,
// the old entries lie in the wrong buckets, and are learned again.
//
// A rule comes from the first of these that has one: the table that the loader knows, data that the program has
// registered, the module's other unwind data, and a guess from the instructions.
#pragma once

#include <link.h>

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "core/base/hash.h"
#include "core/os/lock.h"
#include "core/unwind/full_step.h"
#include "core/unwind/module_frames.h"
#include "core/unwind/rule.h"

namespace heapmon {

// A frame's identity, whatever the load address: the module's id in the top 16 bits, and the offset in it.
using Place = uint64_t;
inline constexpr unsigned kPlaceOffsetBits = 48;
constexpr Place make_place(uint16_t module, uint64_t offset) {
  return uint64_t{module} << kPlaceOffsetBits | (offset & ((uint64_t{1} << kPlaceOffsetBits) - 1));
}

class CodeMap {
 public:
  static constexpr size_t kMaxModules = 0xfff0;

  // Gives a module an id below kMaxModules, or 0 if it cannot. An id that is_loaded() must not be given again.
  using Namer = uint16_t (*)(void* context, const link_map* module);
  // Gives the path of a module's file, or null if no file may be opened. Both are called under the lock.
  // Without one, only the loader's tables are used.
  using Locator = const char* (*)(void* context, uint16_t module);
  void start(OwnMemory& memory, Namer namer, Locator locator, void* context) {
    module_frames_.start(memory);
    namer_ = namer;
    locator_ = locator;
    namer_context_ = context;
    shift_ = 64 - kFirstBucketBits;
  }

  // A rule is published after its module's entry, which place_of() reads without the lock.
  Rule rule_for(uintptr_t pc) {
    for (const Entry& entry : bucket_of(pc)) {
      const uint64_t rule = load_acquire(entry.rule);
      if ((load_relaxed(entry.pc_xor_rule) ^ rule) == pc) return std::bit_cast<Rule>(rule);
    }
    return learn(pc);
  }

  // Reads the rule afresh, since generated code may have been replaced.
  Rule learn(uintptr_t pc);

  // Whether a word that a guessed step has led to is an address to which a call returns.
  bool is_return_address(uintptr_t pc) {
    return (pc != 0 && load_relaxed(return_address_place(pc)) == pc) || check_return_address(pc);
  }

  // As step_fully(), with all the unwind data that is known. The caller is in a shield.
  StepResult step(FullFrame& frame, StackMemory& memory);

  [[nodiscard]] Place place_of(uintptr_t pc, Rule rule) const {
    return make_place(rule.module, pc - modules_[rule.module].bias);
  }
  Place place_of(uintptr_t pc) { return place_of(pc, rule_for(pc)); }

  [[nodiscard]] bool is_loaded(uint16_t module) const { return load_relaxed(modules_[module].map) != nullptr; }
  // Their ids, with zeros where one has gone.
  [[nodiscard]] std::span<const uint16_t> loaded() const { return {loaded_.data(), load_acquire(loaded_end_)}; }

  // If `block` is the link map of a known module, forgets the module and returns true. No thread is running its code.
  bool forget_module(const void* block);
  // Forgets the modules that the loader no longer has; true if there were any.
  bool forget_unloaded_modules();
  // Forgets the rules for code that has gained or lost registered unwind data; true if there were any.
  bool forget_code(AddressRange code);

 private:
  struct Entry {
    uint64_t pc_xor_rule, rule;

    [[nodiscard]] uintptr_t pc() const { return load_relaxed(pc_xor_rule) ^ load_relaxed(rule); }
  };
  using Bucket = std::array<Entry, 4>;
  static constexpr unsigned kFirstBucketBits = 6, kBucketBits = 13, kReturnBits = 11;

  struct Module {
    const link_map* map;
    uintptr_t bias;
    uintptr_t known_pc;
    uintptr_t eh_frame_header;
  };

  Bucket& bucket_of(uintptr_t pc) { return buckets_[pc * kGoldenRatio >> load_relaxed(shift_)]; }
  uintptr_t& return_address_place(uintptr_t pc) { return return_addresses_[pc * kGoldenRatio >> (64 - kReturnBits)]; }
  bool check_return_address(uintptr_t pc);
  Rule read_rule(uintptr_t pc);
  void grow_if_crowded();
  Rule read_unlisted_rule(uintptr_t pc, const link_map* map, uint16_t module);
  template <class Use>
  void with_unlisted_tables(uintptr_t pc, const link_map* map, uint16_t module, Use use);
  uint16_t name_module(const link_map* map, uintptr_t pc, const UnwindTables& tables);
  void keep(uintptr_t pc, Rule rule);
  template <class IsStale>
  bool forget_rules(IsStale is_stale);
  bool forget_unlisted(AddressRange code);
  [[nodiscard]] uint16_t find_module(const void* map) const;
  void note_loaded(uint16_t module);
  void forget(uint16_t module);

  alignas(kSmallestPage) std::array<Bucket, size_t{1} << kBucketBits> buckets_;
  Namer namer_;
  Locator locator_;
  void* namer_context_;
  uint32_t shift_, learned_;
  Lock lock_;
  AddressRange unlisted_;  // Spans the addresses whose rules are not from the loader's tables.
  ModuleFrames module_frames_;
  uint16_t loaded_end_;
  std::array<uint16_t, kMaxModules> loaded_;
  std::array<Module, kMaxModules> modules_;
  std::array<bool, kMaxModules> are_frames_read_;
  std::array<uintptr_t, size_t{1} << kReturnBits> return_addresses_;
};

}  // namespace heapmon
