// A thread's previous stack, kept so that the next unwind only steps through what changed.
//
// An unwind is a function of its first frame and of the words that it reads. So once a frame equals a remembered one,
// and every word that was read beyond it (the *checks*) still holds its value, the rest of the stack is the same.
// The checks are the return addresses, and each saved bp or frame base that a caller's frame base depends on.
//
// Only the owning thread calls. It blocks only as CodeMap does.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/unwind/code_map.h"
#include "core/unwind/stack_memory.h"

namespace heapmon {

enum class StackEnd : uint8_t { outermost, truncated, no_unwind_data };

class Memento {
 public:
  struct Frame {
    uintptr_t sp, pc, bp;
    Place place;
    uint64_t hash;    // Of this frame's place, its callers' and the stack's end.
    uint64_t layout;  // A hash of where the checks beyond this frame's pc lie.
    uint32_t checks;  // How many of them lie beyond this frame's pc.
    bool needs_bp;
  };

  struct Check {
    uintptr_t address, value;
  };

  static constexpr size_t storage_bytes(uint32_t depth) {
    constexpr size_t kMostChecksPerFrame = 3;
    return depth * (sizeof(Frame) + sizeof(Step) + kMostChecksPerFrame * sizeof(Check));
  }
  void start(CodeMap& code, uint32_t depth, void* storage, AddressRange own_stack);
  void forget() { is_provable_ = false; }

  void unwind(Caller caller);
  // Takes a stack that was found some other way, innermost first.
  void assign(std::span<void* const> return_addresses);

  // Outermost first; never empty after an unwind.
  [[nodiscard]] std::span<const Frame> frames() const { return {frames_, size_}; }
  [[nodiscard]] StackEnd end() const { return end_; }
  [[nodiscard]] uint32_t reused_frames() const { return reused_; }
  [[nodiscard]] AddressRange own_stack() const { return memory_.own_stack(); }

  // Whether the innermost frame and the checks determine the stack.
  [[nodiscard]] bool is_provable() const { return is_provable_; }
  [[nodiscard]] std::span<const Check> checks() const { return {checks_, frames_[size_ - 1].checks}; }

 private:
  // A frame on the way out, and where its caller's values were read.
  struct Step {
    uintptr_t sp, pc, bp;
    Place place;
    uintptr_t bp_slot, base_slot;
    bool uses_bp;
    // With a link register, the return address has no fixed place, and its word may hold a signature too.
    std::array<Check, kHasLinkRegister ? 1 : 0> return_address;
  };

  struct Interrupted {
    uintptr_t sp, pc, bp;
  };

  [[nodiscard]] uintptr_t find_change(uint32_t checks) const;
  bool step_out(Step& step, Rule rule, uintptr_t& sp, uintptr_t& pc, uintptr_t& bp);
  bool step_by_guess(Step& step, Rule rule, Interrupted& caller);
  bool step_over_signal(Step& step, Rule rule, Interrupted& interrupted);
  bool step_unusually(Step& step, Rule rule, Interrupted& next);
  void end_at(Rule rule, uint32_t last_step, Caller caller);
  void unwind_fully(Caller caller);
  void keep(uint32_t kept, uint32_t steps);
  void keep_unprovable(uint32_t steps, StackEnd end);
  [[nodiscard]] StackEnd end_without_rule(uintptr_t sp) const;

  CodeMap* code_;
  Frame* frames_;
  Check* checks_;
  Step* steps_;
  uint32_t depth_, size_, reused_;
  StackEnd end_;
  bool is_provable_;
  uintptr_t proven_;  // With a link register: the word below this has just been read.
  Check link_;        // The pc that the last signal interrupted, and the link register there.
  StackMemory memory_;
};

}  // namespace heapmon
