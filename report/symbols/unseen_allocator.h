// An allocator that is inlined or stripped has no entry to hook, but it still gets its memory from mmap, and those
// calls have stacks. This tells its mappings from those that a program makes for itself, as a JVM does for its heap.
#pragma once

#include "core/host/allocators.h"
#include "report/model/profile.h"
#include "report/symbols/profile_modules.h"

namespace heapmon::symbols {

// For a profile of one process, whose frames have their names. Fills in Process::unseen, and may note a gap.
void find_unseen_allocator(Profile& profile, ProfileModules& modules);

bool is_frame_of(const KnownAllocator& allocator, const Profile& profile, const Frame& frame);

}  // namespace heapmon::symbols
