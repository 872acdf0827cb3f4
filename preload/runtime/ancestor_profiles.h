// Most children are started by a short-lived process, such as a shell or a fork, that leaves no profile. What it has to
// tell goes into the profile of an ancestor, which it finds through /proc. The file is written and never mapped, so a
// truncation cannot fault here.
//
// Call these in a shield. They open files, and wait a moment at most for another descendant that is writing.
#pragma once

#include <cstdint>

#include "core/format/unprofiled.h"

namespace heapmon {

struct AncestorSearch {
  uint32_t keeper = 0;  // The ancestor that took it, by its number in /proc; 0 if none did.
  bool has_met_sought = false;
};

// Adds the child's count in the nearest ancestor of this run that is recording and will keep its profile. Also tells
// whether the process `sought` was among those that it passed.
AncestorSearch add_to_ancestor(const format::UnprofiledChild& child, uint32_t sought);

void take_back_from_ancestor(uint32_t keeper, const format::UnprofiledChild& child);

}  // namespace heapmon
