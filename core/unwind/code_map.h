// What is known about the code at each return address: its module and its Rule. All threads share it.
//
// Looking up takes no lock, and writes only on a miss. The first address in a module takes a lock while the module
// is given its id. An entry is stored as (pc ^ rule, rule), so one that is half-written matches no address.
#pragma once

#include <link.h>

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "core/base/hash.h"
#include "core/os/lock.h"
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
  void start(Namer namer, void* context) {
    namer_ = namer;
    namer_context_ = context;
  }

  Rule rule_for(uintptr_t pc) {
    for (const Entry& entry : bucket_of(pc)) {
      const uint64_t rule = load_acquire(entry.rule);
      if ((load_relaxed(entry.pc_xor_rule) ^ rule) == pc) return std::bit_cast<Rule>(rule);
    }
    return learn(pc);
  }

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

 private:
  struct Entry {
    uint64_t pc_xor_rule, rule;
  };
  using Bucket = std::array<Entry, 4>;
  static constexpr unsigned kBucketBits = 13;

  struct Module {
    const link_map* map;
    uintptr_t bias;
    uintptr_t known_pc;
    uintptr_t eh_frame_header;
  };

  Bucket& bucket_of(uintptr_t pc) { return buckets_[pc * kGoldenRatio >> (64 - kBucketBits)]; }
  Rule learn(uintptr_t pc);
  Rule read_rule(uintptr_t pc);
  [[nodiscard]] uint16_t find_module(const void* map) const;
  void note_loaded(uint16_t module);
  void forget(uint16_t module);

  alignas(64) std::array<Bucket, size_t{1} << kBucketBits> buckets_;
  Namer namer_;
  void* namer_context_;
  Lock lock_;
  uint16_t loaded_end_;
  std::array<uint16_t, kMaxModules> loaded_;
  std::array<Module, kMaxModules> modules_;
};

}  // namespace heapmon
