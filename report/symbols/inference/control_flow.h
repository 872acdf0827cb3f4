// Which instructions can follow which.
#pragma once

#include <cstdint>
#include <vector>

#include "report/symbols/inference/callees.h"
#include "report/symbols/module_symbols.h"

namespace heapmon::symbols {

// What comes after a call that never returns belongs to another path, on which the registers mean something else.
bool never_returns(const Callee& callee, ModuleSymbols& module);

// Where a direct jump or branch goes, unless that is another function; otherwise 0.
uint64_t local_target(const Instruction& instruction, const Callees& callees);

// A shortest way from a function's entry up to and including the call that returns to `return_address`.
// Empty if none is found soon.
std::vector<Instruction> path_to_call(uint64_t return_address, ModuleSymbols& module, const Callees& callees);

}  // namespace heapmon::symbols
