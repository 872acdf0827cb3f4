// Marks the frames whose code makes one of the usual C++ mistakes, while the binaries are at hand. The names on the
// stacks pick the few calls that are worth reading. Whether a mistake earns a hint is up to report/analysis.
#pragma once

#include "report/model/profile.h"
#include "report/symbols/profile_modules.h"

namespace heapmon::symbols {

// The addresses must be resolved, and have no frames of tail calls.
void find_mistakes(Profile& profile, ProfileModules& modules);

// Whether a stack allocates the buffer of a string stream.
bool fills_string_stream(const Profile& profile, NodeId node);

}  // namespace heapmon::symbols
