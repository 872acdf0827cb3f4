// Finds in .eh_frame or .debug_frame how to get from a frame to its caller. It trusts nothing that it reads, stays
// inside the readable range, and takes no lock. Any thread may call.
#pragma once

#include <array>
#include <cstdint>

#include "core/arch/registers.h"
#include "core/host/byte_reader.h"
#include "core/host/loaded_object.h"
#include "core/unwind/recipe.h"

namespace heapmon {

struct UnwindTables {
  AddressRange readable;
  uintptr_t header;  // Of .eh_frame_hdr; 0 if there is none.
  // For data that the header does not lead to: the one description to use. `header` then has the same value.
  uintptr_t description = 0;
  // Then `readable` is exactly the section, and its addresses lack the bias.
  bool is_debug_frame = false;
  uintptr_t bias = 0;

  [[nodiscard]] UnwindTables with_description(uintptr_t at) const { return {readable, at, at, is_debug_frame, bias}; }

  // The expression that a Recipe's value stands for.
  [[nodiscard]] ByteReader expression(int32_t value) const {
    ByteReader reader(readable, header + static_cast<uintptr_t>(int64_t{value}));
    return reader.take(reader.unsigned_leb());
  }
};

// `pc` lies inside the instruction that the frame is executing. False if nothing usable describes it.
bool find_recipes(const UnwindTables& tables, uintptr_t pc, FrameRecipes& recipes);

// These serve to index unwind data whose header has no table, or that has no header.
bool has_search_table(const UnwindTables& tables);
uintptr_t start_of_eh_frame(const UnwindTables& tables);  // 0 if the header does not say.
// A whole entry, with its length; empty if it does not fit.
AddressRange entry_at(AddressRange readable, uintptr_t address);
inline bool is_terminator(AddressRange entry) { return entry.end - entry.start == sizeof(uint32_t); }
// The code that `tables.description` is for; empty if that entry is no description.
AddressRange described_code(const UnwindTables& tables);

}  // namespace heapmon
