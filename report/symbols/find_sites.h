// Chooses each stack's site: its innermost frame that is the user's own.
//
// It needs only what a compact profile keeps, so a report can skip more wrappers than the run did.
#pragma once

#include <string_view>

#include "report/model/profile.h"
#include "report/model/sites.h"

namespace heapmon {

Sites find_sites(const Profile& profile, std::string_view skip_globs);

}  // namespace heapmon
