// Unwinds a blocked thread from what /proc tells of it, which does not include the frame pointer.
//
// That is needed from the innermost function that keeps its frame base there, as all unoptimised code does. The
// function's first instructions say how far it lies above the stack pointer.
#pragma once

#include "report/trace/images.h"

namespace heapmon::trace {

// Where the frame pointer is needed and cannot be worked out, the stack ends there and is not whole.
RawStack unwind_finding_frame_pointer(const ProcessView& process, Images& images, format::SampledRegisters registers,
                                      size_t max_frames);

}  // namespace heapmon::trace
