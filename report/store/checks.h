// What must hold of anything that was read, from either kind of file, before other code may rely on it.
#pragma once

#include <cstdint>

#include "report/model/profile.h"
#include "report/store/profile_file.h"

namespace heapmon {

inline constexpr uint64_t kLongestRunMs = uint64_t{1} << 42;  // 139 years.
inline constexpr uint64_t kLargestFigure = uint64_t{1} << 62;

// For settings that came as plain bytes. Ends each text, and returns whether the other values are possible.
bool accept_settings(Settings& settings);

// Also makes its text valid UTF-8, and masks the secrets in its command.
void check_process(const ProfileFile& file, Process& process);

// Every id is in range, no stack is deeper than the library's limit, and no sum of figures is negative or overflows.
void check_profile(const ProfileFile& file, const Profile& profile);

}  // namespace heapmon
