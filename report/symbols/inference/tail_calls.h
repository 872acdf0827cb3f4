// Puts back the frames that tail calls took off the inner end of a stack.
//
// An optimiser turns `return malloc(size);` into a jump, and the function that should be the site is on no stack.
// But its caller's instruction still names it; and if it has only one jump to another function, it left by that one.
#pragma once

#include "report/model/profile.h"
#include "report/symbols/profile_modules.h"

namespace heapmon::symbols {

// Appends nodes and unresolved addresses, and points rows at the new nodes. The other addresses must be resolved.
void restore_tail_calls(Profile& profile, ProfileModules& modules);

}  // namespace heapmon::symbols
