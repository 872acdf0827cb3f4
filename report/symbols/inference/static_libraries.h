// An installed static library has no debug information, so once it is linked in, no path says that it is a library. Its
// caller's debug information does: it has the function's declaration, from the library's header. A part of the user's
// program that was merely compiled without -g is declared in the user's own headers, and so is not taken for one.
#pragma once

#include "report/model/profile.h"
#include "report/symbols/profile_modules.h"

namespace heapmon::symbols {

// Sets kFrameIsStaticLibrary on such functions, and on those without lines that they call.
void mark_static_libraries(Profile& profile, ProfileModules& modules);

}  // namespace heapmon::symbols
