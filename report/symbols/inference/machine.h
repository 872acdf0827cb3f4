// Runs instructions on symbolic values, to learn which registers and words of memory hold the same pointer.
//
// A value is a symbol plus an offset. Whatever is not understood becomes a new symbol, equal to nothing else.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "report/symbols/inference/callees.h"
#include "report/symbols/inference/instruction.h"

namespace heapmon::symbols {

// Symbols with a meaning.
inline constexpr uint32_t kZero = 0;    // The offset is a plain number.
inline constexpr uint32_t kModule = 1;  // The offset is an address in the module.
inline constexpr uint32_t kBlock = 2;   // The allocated block.

struct Value {
  uint32_t symbol = kZero;
  int64_t offset = 0;
  bool is_indexed = false;  // An unknown number of array elements has been added.

  [[nodiscard]] Value plus(int64_t more) const { return {symbol, wrapping_sum(offset, more), is_indexed}; }
  bool operator==(const Value&) const = default;
};

struct MachineState {
  std::array<Value, kRegisters> registers;
  std::vector<std::pair<Value, Value>> memory;  // Address and contents.
  bool compared_block_with_zero = false;

  [[nodiscard]] std::optional<Value> contents(const Value& address) const;
};

class Machine {
 public:
  // Where a symbol came from, through which its type may be found.
  struct Origin {
    std::optional<Value> loaded_from;
    std::optional<std::pair<Value, Value>> sum_of;  // A pointer and an index, in either order.
  };

  Machine(const Processor& processor, const Callees& callees) : processor_(processor), callees_(callees) {}

  MachineState unknown_state();
  void run(const Instruction& instruction, MachineState& state);

  Value address_of(const Operand& memory, const MachineState& state);
  Value read(const Operand& operand, MachineState& state);
  [[nodiscard]] const Origin& origin_of(uint32_t symbol) const { return origins_[symbol]; }

 private:
  Value fresh(const Origin& origin = {});
  Value sum(const Value& left, const Value& right);
  void run_operation(const Instruction& instruction, MachineState& state);
  void write(const Operand& operand, const Value& value, MachineState& state);

  const Processor& processor_;
  const Callees& callees_;
  std::vector<Origin> origins_{kBlock + 1};
};

}  // namespace heapmon::symbols
