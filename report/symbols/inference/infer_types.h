// Sets the type of each of a profile's rows, or leaves it empty: a wrong answer is worse than none.
//
// In order, it asks the names of the library functions on the stack, the code that receives the block, and the
// vtables of live blocks.
#pragma once

#include "report/model/profile.h"
#include "report/symbols/profile_modules.h"

namespace heapmon::symbols {

// The addresses must be resolved.
void infer_types(Profile& profile, ProfileModules& modules);

}  // namespace heapmon::symbols
