// Tells `s = s + x` from `t = s + x`. Their stacks are the same, but only in the first does the assignment that follows
// write to the object that the sum read from. This runs the code around the call to compare the two addresses.
#pragma once

#include <cstdint>

#include "report/symbols/inference/callees.h"
#include "report/symbols/inference/control_flow.h"

namespace heapmon::symbols {

struct SumOfStrings {
  uint64_t return_address = 0;  // Of the call to `operator+`, or of one within it if it was inlined.
  size_t depth = 0;             // Of the function that has the `+`, in DebugInfo::functions_at().
  uint32_t line = 0;
};

// Where the sum is assigned to its left operand; 0 if it is not. The module must have debug information.
uint32_t line_of_self_assignment(const SumOfStrings& sum, ModuleSymbols& module, const Callees& callees,
                                 EntryPaths& paths);

}  // namespace heapmon::symbols
