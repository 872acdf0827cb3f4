// Joins a machine's state at one instruction to the variables in scope there, to give addresses their types.
#pragma once

#include <optional>
#include <vector>

#include "report/symbols/inference/machine.h"
#include "report/symbols/inference/variables.h"

namespace heapmon::symbols {

class TypedState {
 public:
  struct Placed {
    const Variable* variable;
    Die function;  // Whose variable it is.
    Value value;
  };

  // `functions` begins with the one that is not inlined.
  TypedState(Variables& variables, std::vector<Die> functions, uint64_t address, const Machine& machine,
             const MachineState& state);

  // Those that are not in memory.
  [[nodiscard]] const std::vector<Placed>& variables() const { return placed_; }

  // Adds what variables were known to hold at earlier instructions of the same run.
  void remember(const std::vector<Placed>& earlier) { placed_.insert(placed_.end(), earlier.begin(), earlier.end()); }

  // The type of the pointer that is kept at an address: in a variable, or in a member or element reached from one.
  Die pointer_kept_at(const Value& address, int depth = 0);

 private:
  std::optional<Value> value_of_base(int base);
  Die kept_in_set(const VariableSet& set, int base, const Value& address);
  Die kept_in_variable(const Value& address);
  Die kept_behind_pointer(const Value& address, int depth);

  Variables& variables_;
  std::vector<Die> functions_;
  uint64_t address_;
  const Machine& machine_;
  const MachineState& state_;
  std::vector<Placed> placed_;
  bool knows_frame_base_ = false;
  std::optional<Value> frame_base_;
  int steps_ = 0;
};

}  // namespace heapmon::symbols
