// Reads from a function's instructions whether it allocates for its callers. It needs no debug information, and no
// symbols either.
//
// A wrapper passes a size from its parameters to an allocator and returns the block without filling it. An arena adds a
// size to a cursor and returns the cursor's old value. Each function is read once.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "report/symbols/inference/callees.h"
#include "report/symbols/inference/value_flow.h"

namespace heapmon::symbols {

// What is shared by the readers of all modules.
struct WrapperReading {
  size_t instructions_left = 0;
  std::unordered_map<std::string_view, ArgumentSet> sizes_by_symbol{};  // For calls into another module.
};

struct WrapperCode {
  bool is_read = false;   // False if it is too large, or cannot be followed.
  ArgumentSet sizes = 0;  // The parameters that give the size of the block that it returns.
  bool is_arena = false;
};

class WrapperCodeReader {
 public:
  // The module's binary must have been found.
  WrapperCodeReader(ModuleSymbols& module, WrapperReading& reading)
      : module_(module), callees_(module), reading_(reading) {}

  // Of the function that makes the call at `address`. If that call goes through a pointer, only the stack shows where
  // it led: `stack_sizes` are the arguments in which that function takes a size. `is_untyped` says that it returns
  // void*.
  WrapperCode at(uint64_t address, ArgumentSet stack_sizes, bool is_untyped);

  [[nodiscard]] const Callees& callees() const { return callees_; }

 private:
  struct Function {
    std::optional<ValueFlow> flow;
    WrapperCode code;
  };

  [[nodiscard]] CodeRange range_of(uint64_t address) const;
  Function& function_at(CodeRange range, int depth);
  ArgumentSet size_arguments_of(const Instruction& call, int depth);

  ModuleSymbols& module_;
  Callees callees_;
  WrapperReading& reading_;
  std::map<uint64_t, Function> functions_;  // By their starts.
};

}  // namespace heapmon::symbols
