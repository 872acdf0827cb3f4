// Finds the functions that tail calls took off the inner end of a stack.
//
// An optimiser turns `return malloc(size);` into a jump, and the function that should be the site is on no stack.
// But its caller's instruction still names it; and if it has only one jump to another function, it left by that one.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "report/model/profile.h"
#include "report/symbols/profile_modules.h"

namespace heapmon::symbols {

// For each call that was not searched before, the jumps that followed it on every stack: their offsets in its module,
// in order.
std::map<AddressId, std::vector<uint64_t>> find_tail_calls(const Profile& profile, ProfileModules& modules);

}  // namespace heapmon::symbols
