// A server that forks for each connection would leave several files for each. So only HEAPMON_KEEP ended children of a
// run keep files of their own. Those with the smallest peaks beyond that are added to one merged profile and their
// files are removed, so the sums over the run stay whole.
//
// Only finished profiles are touched, and only under the names that heapmon gave them: a copy or a renamed file stays.
#pragma once

#include <string_view>

#include "report/model/profile.h"

namespace heapmon {

// The merged profile is named as its children were, with this in place of a pid.
inline constexpr std::string_view kMergedInfix = ".merged";

// Call it once a process's files are finished. Any number of processes may call at once: a child does not wait for
// another that is merging, which then does its share too. It throws nothing, and warns if it cannot write.
void limit_kept_children(const Process& finished);

}  // namespace heapmon
