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

inline constexpr uint8_t kFrameIsStaticLibrary = 16;  // See inference/static_libraries.h.
// What inference/find_wrappers.h found. The frame's function:
inline constexpr uint8_t kFramePassesSize = 32;   // gets a block of the size that it was given, and returns it;
inline constexpr uint8_t kFrameIsArena = 64;      // hands out pieces of larger blocks;
inline constexpr uint8_t kFrameIsExamined = 128;  // has been looked at for those two.
inline constexpr uint8_t kWrapperFlags = kFramePassesSize | kFrameIsArena;

// How many frames beneath a wrapper may be helpers of its own.
inline constexpr size_t kDeepestHelper = 2;

// Whether none of the module's code is the user's.
inline bool is_runtime(const Profile& profile, const Module& module) {
  return !module.is_program && (module.is_allocator || is_runtime_module(profile.strings[module.name]));
}

}  // namespace heapmon::symbols
