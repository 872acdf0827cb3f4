// The profile into which ended children are merged lives as long as the server, and each child may bring new stacks.
// This keeps it within a fixed size.
//
// The rows that leak or hold the most keep their whole stacks. The others keep the frames up to their site, so each
// site's sums stay exact. If even the sites are too many, the smallest share the overflow row. The totals never change.
#pragma once

#include <cstddef>

#include "report/model/profile.h"

namespace heapmon {

struct ProfileBounds {
  size_t rows = 16384, nodes = 131072;
  size_t threads = 256, scopes = 1024;
};

// For a profile of one process. One that is over a bound comes back at about half of it, so that it has room to grow.
Profile shrunk(Profile profile, const ProfileBounds& bounds = {});

}  // namespace heapmon
