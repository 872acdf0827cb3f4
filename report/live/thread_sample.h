// The command's part of heapmon_take_threads(): see core/format/thread_sample.h.
#pragma once

#include "report/support/output.h"

namespace heapmon {

// Unwinds and names the sample that is open under that descriptor. Throws Error if it is not one.
void answer_thread_sample(int descriptor, Output& out);

}  // namespace heapmon
