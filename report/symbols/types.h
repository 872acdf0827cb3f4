// The `type` cell of a group of rows.
#pragma once

#include <span>
#include <string>

#include "report/model/profile.h"

namespace heapmon {

// One line often allocates several types: `index[word].push_back(id)` makes nodes, buckets and elements. They are
// listed by their bytes, largest first. The cell is empty if most of the bytes are of no known type.
std::string type_of(const Profile& profile, std::span<const RowId> members);

}  // namespace heapmon
