// Where a module's variables live, by DWARF's account. Only places that are a register, or an address at a fixed
// distance from one, are understood.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "report/symbols/debug_info.h"
#include "report/symbols/inference/machine.h"

namespace heapmon::symbols {

// A variable, or a piece of one, over a range of instructions.
struct Variable {
  static constexpr int kFrameBase = -2;  // Values of `base` besides the registers.
  static constexpr int kAbsolute = -3;

  Die die;
  Die scope;  // Set if the place holds throughout a scope instead of from `start` to `end`.
  uint64_t start = 0, end = 0;
  int base = kNoRegister;
  int64_t offset = 0;
  bool is_in_memory = false;  // base + offset is its address; otherwise its value.
  uint64_t piece_start = 0;   // In the variable.
  uint64_t piece_size = 0;    // 0 if it is whole.

  [[nodiscard]] bool is_live_at(uint64_t address) const;
};

// The variables of one function or unit. Generated code may have thousands, so no question looks at them all.
class VariableSet {
 public:
  VariableSet() = default;
  explicit VariableSet(const std::vector<Variable>& variables);

  // Adds those whose value at the instruction is a register's, or lies at a fixed distance from one.
  void add_values_at(uint64_t address, std::vector<const Variable*>& found) const;

  // What the addresses of the others count from.
  [[nodiscard]] const std::vector<int>& bases() const { return bases_; }

  // Those in memory at the instruction that start at `base + offset`, or else nearest below it.
  [[nodiscard]] std::vector<const Variable*> in_memory_at(uint64_t address, int base, int64_t offset) const;

 private:
  uint64_t note_latest_end(size_t first, size_t last);
  void add_values_at(uint64_t address, size_t first, size_t last, std::vector<const Variable*>& found) const;

  std::vector<Variable> in_memory_;  // By base and offset.
  std::vector<int> bases_;
  // An interval tree: the middle of each run of these, which are in order of their starts, has the run's latest end.
  std::vector<Variable> values_;
  std::vector<uint64_t> latest_ends_;
};

class Variables {
 public:
  Variables(DebugInfo& info, const ElfFile& binary);

  // Of a function or an inlined call, but not of the calls inlined in it.
  const VariableSet& of_function(const Die& function);
  const VariableSet& globals(const Die& unit);

  // What DW_OP_fbreg counts from, in a function that is not inlined.
  std::optional<Value> frame_base(const Die& function, uint64_t address, const MachineState& state);

 private:
  struct Closer {
    void operator()(Dwarf_CFI* rules) const { dwarf_cfi_end(rules); }
  };

  void add_scope(std::vector<Variable>& variables, const Die& scope, int depth);

  DebugInfo& info_;
  std::unique_ptr<Dwarf_CFI, Closer> frame_rules_;
  std::unordered_map<const void*, VariableSet> by_scope_;
};

}  // namespace heapmon::symbols
