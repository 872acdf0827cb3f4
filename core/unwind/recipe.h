// What a module's unwind data says about one instruction: how to get each of the caller's registers.
#pragma once

#include <array>
#include <cstdint>
#include "core/arch/registers.h"

namespace heapmon {

// How to get one value of the caller's. The frame base is the caller's stack pointer.
struct Recipe {
  enum class Kind : uint8_t {
    unchanged,
    undefined,
    at_base_plus,   // In memory, at the frame base plus `value`.
    base_plus,      // The frame base plus `value`.
    register_plus,  // Register `source` plus `value`.
    at_expression,
    expression,
  };
  Kind kind;
  uint8_t source;
  int32_t value;
};

struct FrameRecipes {
  Recipe base;
  std::array<Recipe, kRegisters> registers;
  bool is_signal_frame;
  uintptr_t function_start;
};

}  // namespace heapmon
