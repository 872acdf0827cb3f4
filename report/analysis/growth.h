// Sustained growth of a group's live bytes, up to the end of the run.
//
// A history has at most eight points, so its shape alone proves little: churn rises three times running by chance.
// Growth is stated only if the bytes are still reaching new highs at the end, the gain is beyond what replacing
// blocks explains, and the live blocks are old enough to have been gathered meanwhile.
#pragma once

#include <span>

#include "report/model/profile.h"

namespace heapmon {

// Never negative. Called for every group when sorting by growth, otherwise for each that is listed.
double growth_bytes_per_second(const Profile& profile, std::span<const RowId> members);

// Whether the run was long enough, and the rate high enough, to point the growth out unasked.
bool is_notable_growth(const Profile& profile, double bytes_per_second);

}  // namespace heapmon
