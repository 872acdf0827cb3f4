// Follows a new block through the instructions after the call that returned it, and collects clues to its type.
//
// It takes both ways at each branch, but not the one for a null result, for a bounded number of instructions. If
// that finds nothing, it starts again from the function's entry, to learn what the registers point to: in
// `for (...) list[i] = malloc(...)` the list's address was loaded long before.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "report/symbols/inference/callees.h"
#include "report/symbols/inference/clues.h"
#include "report/symbols/inference/control_flow.h"
#include "report/symbols/inference/variables.h"
#include "report/symbols/module_symbols.h"

namespace heapmon::symbols {

class BlockTracer {
 public:
  // The module's binary must have been found. Without DWARF it can still tell that a wrapper returns the block.
  explicit BlockTracer(ModuleSymbols& module);

  const Evidence& evidence_at(uint64_t return_address);

  [[nodiscard]] const Callees& callees() const { return callees_; }

 private:
  class Trace;

  ModuleSymbols& module_;
  Callees callees_;
  EntryPaths paths_;
  std::unique_ptr<Variables> variables_;
  std::unordered_map<uint64_t, Evidence> evidence_;
};

}  // namespace heapmon::symbols
