// Steps from a frame to its caller with every register and no cache. It is slow, and serves the frames that a Rule
// cannot describe: hand-written code that keeps its frame base in an unusual place.
// Only the thread that owns the StackMemory calls; nothing blocks.
#pragma once

#include <cstdint>

#include "core/arch/frame_guess.h"
#include "core/unwind/eh_frame.h"
#include "core/unwind/stack_memory.h"

namespace heapmon {

struct FullFrame {
  Registers registers;
  bool was_interrupted;  // Its pc is an instruction yet to run, not a return address.
  // Where kReturnAddress's value was read: the return address that led here, or after a signal the link register.
  uintptr_t return_address_slot = 0;

  // As a return address: one past a byte of the instruction that the frame is executing.
  [[nodiscard]] uintptr_t pc() const { return registers[kProgramCounter] + (was_interrupted ? 1 : 0); }
  [[nodiscard]] uintptr_t sp() const { return registers[kStackPointer]; }
};

enum class StepResult : uint8_t { stepped, outermost, unknown };

// False if there is no guess.
bool recipes_of(const std::optional<FrameGuess>& guess, FrameRecipes& recipes);

// As find_recipes(), for the frame that will return to `pc`. It also knows a signal's frame that has no unwind data.
bool find_step_recipes(const UnwindTables& tables, uintptr_t pc, FrameRecipes& recipes);

StepResult step_fully(FullFrame& frame, const UnwindTables& tables, StackMemory& memory);

// The tables of the module that holds `pc`; empty if none does.
UnwindTables find_unwind_tables(uintptr_t pc);

// Whether the caller runs in a signal handler that has interrupted a function whose code lies in that range, or one of
// its callees.
bool has_signal_interrupted(AddressRange code);
inline bool is_in_signal_handler() { return has_signal_interrupted({0, UINTPTR_MAX}); }

}  // namespace heapmon
