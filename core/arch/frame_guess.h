// Some code has no unwind data at all. The layout of its frame can often be told from its instructions: from how the
// function will return, or else from how it uses or set up a frame pointer. To follow the frame pointer without such
// evidence would silently leave out the caller of every function that keeps none. The result is a guess, and each step
// that is taken by it must be checked. It allocates nothing; any thread may call.
#pragma once

#include <cstdint>
#include <optional>

namespace heapmon {

// The code that may be looked at. Each page is asked about before it is read.
struct ReadableCode {
  uintptr_t start, end;
  bool (*is_readable)(uintptr_t address);
};

struct FrameGuess {
  bool is_from_frame_pointer;  // Or else from the stack pointer.
  int32_t base;                // The caller's stack pointer is this far from that register.
  int32_t return_address;      // These two are stored this far from the base.
  int32_t frame_pointer;       // 0 if the caller's is still in its register.
};

// Whether a call instruction ends at `pc`.
bool follows_call(const ReadableCode& code, uintptr_t pc);

// For the frame that will return to `pc`. Its function is taken to start no lower than `lowest_start`.
std::optional<FrameGuess> guess_frame(const ReadableCode& code, uintptr_t pc, uintptr_t lowest_start);

// Only for a processor with a link register, whose vDSO and whose stubs for imports have no unwind data: the frame that
// a signal has interrupted at `pc`. Its `return_address` is 0 if that is still in the register.
std::optional<FrameGuess> guess_interrupted_frame(const ReadableCode& code, uintptr_t pc);

}  // namespace heapmon
