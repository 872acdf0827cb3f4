// The compact profile: one process with its symbols, for keeping and for other machines. See docs/format.md.
#pragma once

#include <array>
#include <cstdint>

#include "report/model/profile.h"
#include "report/support/output.h"

namespace heapmon {

inline constexpr std::array<char, 8> kCompactMagic{'H', 'E', 'A', 'P', 'M', 'O', 'N', 'C'};
inline constexpr uint32_t kCompactVersion = 2;

// The profile must be of one process.
void write_compact(const Profile& profile, Output& out);

}  // namespace heapmon
