// Most C projects allocate through a function of their own, and many through an arena. Such a function hides every
// line that uses it, and no list of names can know them all. This looks at the functions at the inner end of the stacks
// while the binaries are at hand, and stores in their frames' flags which of them allocate for their callers.
// FrameRoles passes over those that also have several callers.
//
// The program waits for this at its exit, so the largest stacks come first, and the work is bounded.
#pragma once

#include <cstdint>
#include <span>

#include "report/model/profile.h"
#include "report/symbols/profile_modules.h"

namespace heapmon::symbols {

// The addresses must be resolved, and have no frames of tail calls. It also sets Address::calls_wrapper.
void find_wrappers(Profile& profile, ProfileModules& modules);

// For the frames at a tail call, which are added to their caller's address afterwards.
void find_wrappers_at_jump(std::span<Frame> frames, uint64_t jump, ModuleSymbols& module, const Profile& profile);

}  // namespace heapmon::symbols
