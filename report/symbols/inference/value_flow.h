// Follows values through one small function, to learn where its parameters and the results of its calls end up.
//
// Unlike the Machine, which tells when two pointers are equal, this tells what a value was computed from: a size that
// has been rounded up still comes from its parameter. Where paths meet, a value has the sources of both.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "report/symbols/inference/callees.h"
#include "report/symbols/inference/instruction.h"

namespace heapmon::symbols {

using ArgumentSet = uint8_t;  // Bit 0 stands for the first argument or parameter.

inline constexpr size_t kMostArguments = 6;

struct CodeRange {
  uint64_t start = 0, end = 0;
};

// A call, or a jump to another function.
struct FlowCall {
  Instruction instruction;
  std::array<ArgumentSet, kMostArguments> parameters{};  // What each argument was computed from.
  ArgumentSet factors = 0;                               // The arguments that are constants above 1.

  // What the function does with the result:
  bool is_returned = false;
  bool is_left_over =
      false;               // stores it, and ends with it still in the register, which only a signature tells from that;
  bool is_filled = false;  // writes something other than a header, zeros or a copy into it;
  bool is_handed_on = false;  // gives it to another function.
};

struct ValueFlow {
  std::vector<FlowCall> calls;
  // The parameters that it adds to a word in memory whose old value it returns, as an arena does with a size.
  ArgumentSet bumped = 0;
  size_t decoded_instructions = 0;
};

// Nothing if the code cannot be followed, or has too many paths.
std::optional<ValueFlow> follow_values(CodeRange function, ModuleSymbols& module, const Callees& callees);

}  // namespace heapmon::symbols
