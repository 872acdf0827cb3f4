// Machine instructions, reduced to what moves a pointer about. Registers have their DWARF numbers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "report/symbols/elf_file.h"

namespace heapmon::symbols {

inline constexpr int kRegisters = 16;
inline constexpr int kNoRegister = -1;
inline constexpr int kResultRegister = 0;
inline constexpr int kFirstArgumentRegister = 5;
inline constexpr std::array kArgumentRegisters{kFirstArgumentRegister, 4, 1, 2, 8, 9};
inline constexpr int kStackRegister = 7;
inline constexpr int64_t kPointerSize = 8;

struct Operand {
  enum class Kind : uint8_t { none, in_register, memory, constant };
  Kind kind = Kind::none;
  int base = kNoRegister;  // Or the register itself.
  int index = kNoRegister;
  int scale = 0;
  int64_t value = 0;        // The displacement or the constant.
  bool is_address = false;  // `value` lies in the module.
};

enum class Operation : uint8_t {
  other,
  copy,  // Of a whole pointer; so for the next three.
  load_address,
  add,
  compare_with_zero,
  push,
  pop,
  call,
  jump,
  branch,
  branch_if_equal,
  branch_if_unequal,
  return_to_caller,
  trap,
};

struct Instruction {
  Operation operation = Operation::other;
  Operand target;                  // What is written, if anything.
  Operand source;                  // For a call, jump or branch: where to.
  uint32_t written_registers = 0;  // For a call, all that the callee may change.
  uint64_t address = 0, next = 0;
  // For Operation::other, what the written value is computed from. A register that only addresses memory is left out.
  uint32_t read_registers = 0;
  Operand read_memory{};

  [[nodiscard]] bool is_jump() const {
    return operation >= Operation::jump && operation <= Operation::branch_if_unequal;
  }
};

std::optional<Instruction> decode(const ElfFile& file, uint64_t address);

// The direct call, or call through the global offset table, that would return here.
std::optional<Instruction> call_before(const ElfFile& file, uint64_t return_address);

}  // namespace heapmon::symbols
