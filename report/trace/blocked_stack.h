// Unwinds a blocked thread from what /proc tells of it: the stack pointer, the pc and the arguments of its call.
//
// On x86-64 that lacks the frame pointer, which is needed from the innermost function that keeps its frame base there,
// as all unoptimised code does. On AArch64 it lacks the link register, which is needed if the innermost function has
// not saved its return address. Each processor's folder works out what is missing from the code.
#pragma once

#include "report/trace/images.h"

namespace heapmon::trace {

// Where a register is needed and cannot be worked out, the stack ends there and is not whole.
RawStack unwind_blocked(const ProcessView& process, Images& images, format::SampledRegisters registers,
                        size_t max_frames);

// What can be told of the registers at a call, from the place on the stack where the callee keeps the return address.
format::SampledRegisters registers_at_call(const ProcessView& process, const Images& images, uint64_t slot,
                                           uint64_t return_address);

}  // namespace heapmon::trace
