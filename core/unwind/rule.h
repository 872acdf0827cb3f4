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
    outermost,
    unknown,
    unusual,  // Needs step_fully().
  };

  int32_t offset;
  int8_t bp_slot;  // The caller's bp is this many words from the frame base; 0 if bp is unchanged.
  Kind kind;
  uint16_t module;
};

// For the frame that will return to `pc`. The module is left for the caller to fill in.
Rule make_rule(const UnwindTables& tables, uintptr_t pc);

}  // namespace heapmon
