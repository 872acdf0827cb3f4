// The few facts that stepping out of an ordinary frame takes, in one word.
#pragma once

#include <cstdint>

#include "core/unwind/eh_frame.h"

namespace heapmon {

struct Rule {
  enum class Kind : uint8_t {
    from_sp,       // The frame base is sp + offset.
    from_bp,       // It is bp + offset.
    through_bp,    // A realigned frame: it is stored at bp + offset, and the caller's bp at bp.
    signal_frame,  // The interrupted sp is stored at sp + offset, with the other registers around it.
    leaf,          // As from_sp, with the return address in the link register. Only a signal makes that a caller.
    // As the first two, for code without unwind data. The step holds only if it leads to a return address.
    guessed_from_sp,
    guessed_from_bp,
    outermost,
    unknown,
    unusual,  // Needs step_fully().
  };

  // For an ordinary frame the processor decides how these two are spelled; see layout().
  int32_t offset;
  int8_t bp_slot;  // 0 if bp is unchanged.
  Kind kind;
  uint16_t module;

  [[nodiscard]] FrameLayout layout() const { return {offset, bp_slot}; }
  [[nodiscard]] bool is_guess() const { return kind == Kind::guessed_from_sp || kind == Kind::guessed_from_bp; }
};

inline constexpr Rule kUnknownRule{0, 0, Rule::Kind::unknown, 0};

// For the frame that will return to `pc`. The module is left for the caller to fill in.
Rule make_rule(const UnwindTables& tables, uintptr_t pc);
// The same, from the instructions around `pc`. The function starts no lower than `lowest_start`.
Rule guess_rule(AddressRange code, uintptr_t pc, uintptr_t lowest_start);

}  // namespace heapmon
