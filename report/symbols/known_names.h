// Reading debug information is slow, and the binaries may be gone. So names are handed on from one reading of a profile
// to the next. They are matched by module and offset, since ids may differ between readings.
#pragma once

#include <span>

#include "report/model/profile.h"

namespace heapmon {

// Resolves those addresses of `profile` that `known` has resolved.
void copy_names(const Profile& known, Profile& profile);

// A profile that has these addresses and their names, and no stacks or figures.
Profile names_alone(const Profile& profile, std::span<const AddressId> addresses);

}  // namespace heapmon
