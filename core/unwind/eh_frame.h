// Finds in a module's .eh_frame how to get from a frame to its caller. It trusts nothing that it reads, stays inside
// the module, and takes no lock. Any thread may call.
#pragma once

#include <array>
#include <cstdint>

#include "core/arch/registers.h"
#include "core/host/loaded_object.h"
#include "core/unwind/byte_reader.h"
#include "core/unwind/recipe.h"

namespace heapmon {

struct UnwindTables {
  AddressRange readable;
  uintptr_t header;  // Of .eh_frame_hdr; 0 if there is none.

  // The expression that a Recipe's value stands for.
  [[nodiscard]] ByteReader expression(int32_t value) const {
    ByteReader reader(readable, header + static_cast<uintptr_t>(int64_t{value}));
    return reader.take(reader.unsigned_leb());
  }
};

// `pc` lies inside the instruction that the frame is executing. False if nothing usable describes it.
bool find_recipes(const UnwindTables& tables, uintptr_t pc, FrameRecipes& recipes);

}  // namespace heapmon
