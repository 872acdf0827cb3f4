// A stopped thread's registers. Include report/trace/processor.h instead.
#pragma once

#include <sys/user.h>

namespace heapmon::trace {

using Registers = user_regs_struct;

struct StopFacts {};  // The registers tell all.

}  // namespace heapmon::trace
