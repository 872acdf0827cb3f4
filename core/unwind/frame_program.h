// Runs DWARF's call frame instructions. Part of eh_frame.h's work.
#pragma once

#include <cstdint>

#include "core/host/byte_reader.h"
#include "core/unwind/recipe.h"

namespace heapmon {

// What a common entry says about the descriptions that refer to it.
struct FrameDialect {
  uint64_t code_unit;
  int64_t data_unit;
  uint8_t pointer_encoding;
  bool has_extras;
  bool is_signal_frame;
};

// Runs both lists of instructions from the function's start, `code.start`, up to the address `code.end`.
// Expressions are stored as their distance from `origin`.
bool run_frame_program(const FrameDialect& dialect, uintptr_t origin, ByteReader common, ByteReader own,
                       AddressRange code, FrameRecipes& recipes);

}  // namespace heapmon
