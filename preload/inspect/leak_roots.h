// Where the leak scan starts: all written memory and every register, less what is known to hold only stale pointers.
//
// Left out are heapmon's memory, the allocator's, the dead parts of stacks and the stacks of ended threads. Memory of
// unknown origin is a root, so a gap in this knowledge can hide a leak but cannot invent one.
#pragma once

#include <span>

#include "core/unwind/full_step.h"
#include "preload/inspect/stopped_threads.h"
#include "preload/inspect/survey.h"

namespace heapmon::inspect {

struct Root {
  uintptr_t start = 0, end = 0;
  bool is_libc_data = false;  // It holds the main arena, whose pointers to free chunks land inside live blocks.
};

struct Roots {
  ScratchVector<Root> ranges;
  ScratchVector<uintptr_t> values;  // Of single registers.
};

// The innermost frame of the calling thread that is the program's, from one that is heapmon's. Those inside it, and
// exit()'s, lie where the program's dead frames were, and their unwritten slots still hold its pointers.
FullFrame innermost_frame_of_program(FullFrame frame);

// With `heap_is_root`, the allocator's memory counts too. The ranges may contain tracked blocks, which are no roots.
// Returns false if memory runs out.
bool find_roots(const Survey& survey, const FullFrame& own, std::span<const StoppedThread> threads, bool heap_is_root,
                Roots& roots);

// Whether a module asks the allocator for blocks' real sizes, and so may keep pointers past the requested ones.
bool program_uses_slack(const Survey& survey);

}  // namespace heapmon::inspect
