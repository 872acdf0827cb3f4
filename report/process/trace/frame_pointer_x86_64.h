// Finds a blocked thread's frame pointer, which /proc does not tell.
//
// It is needed from the innermost function that keeps its frame base there, as all unoptimised code does. The
// function's first instructions say how far that lies above the stack pointer.
#pragma once

#include <cstdint>
#include <optional>

#include "report/process/trace/images.h"

namespace heapmon::trace {

inline constexpr unsigned kFramePointerNumber = 6, kStackPointerNumber = 7, kProgramCounterNumber = 16;

// `stack` was unwound without it. Gives nothing rather than a guess.
std::optional<uint64_t> find_frame_pointer(const ProcessView& process, const Images& images, const RawStack& stack);

}  // namespace heapmon::trace
