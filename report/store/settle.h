// The last steps of reading one process's rows.
#pragma once

#include "report/model/profile.h"

namespace heapmon {

// With several threads, a row's frees can be counted before its allocations, which leaves it negative at the peak.
// Raises such rows to 0 and takes the difference from others, so that `bytes_at_peak` still sums to the peak.
void settle_figures(Profile& profile);

// Sets each row's sampling error, and the process's totals to the sums of its rows.
void add_up_rows(Profile& profile);

}  // namespace heapmon
