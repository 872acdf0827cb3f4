// What is known of a frame while its binary is at hand, and needed later to choose sites without it.
#pragma once

#include <cstdint>

#include "report/model/profile.h"
#include "report/symbols/standard_library.h"

namespace heapmon::symbols {

// Bits of Frame::flags. They are part of the compact format.
inline constexpr uint8_t kFrameIsStandard = 1;
inline constexpr uint8_t kFrameIsImplicit = 2;
inline constexpr uint8_t kFrameIsTailCall =
    4;  // Not inlined at its address, but called from there and then left by a jump.

// Whether none of the module's code is the user's.
inline bool is_runtime(const Profile& profile, const Module& module) {
  return !module.is_program && (module.is_allocator || is_runtime_module(profile.strings[module.name]));
}

}  // namespace heapmon::symbols
