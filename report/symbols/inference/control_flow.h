// Which instructions can follow which.
#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "report/symbols/inference/callees.h"
#include "report/symbols/module_symbols.h"

namespace heapmon::symbols {

// What comes after a call that never returns belongs to another path, on which the registers mean something else.
bool never_returns(const Callee& callee, ModuleSymbols& module);

// Whether the instruction after it can run next.
bool falls_through(const Instruction& instruction, ModuleSymbols& module, const Callees& callees);

// Where a direct jump or branch goes, unless that is another function; otherwise 0.
uint64_t local_target(const Instruction& instruction, const Callees& callees);

// The ways from a function's entry to its calls. Each function is searched once, however many calls it has.
class EntryPaths {
 public:
  EntryPaths(ModuleSymbols& module, const Callees& callees) : module_(module), callees_(callees) {}

  // A shortest one, up to and including the call that returns to `return_address`. Empty if none is found soon.
  std::vector<Instruction> to_call(uint64_t return_address);

 private:
  // Breadth first. It goes only as far as the calls that were asked for need.
  struct Search {
    std::unordered_map<uint64_t, uint64_t> previous;  // By instruction; 0 for the entry.
    std::unordered_map<uint64_t, uint64_t> calls;     // By return address.
    std::deque<uint64_t> waiting;
  };

  void take_step(Search& search);

  ModuleSymbols& module_;
  const Callees& callees_;
  std::unordered_map<uint64_t, Search> searches_;  // By function.
};

}  // namespace heapmon::symbols
