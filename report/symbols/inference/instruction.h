// Machine instructions, reduced to what moves a pointer about. Registers have their DWARF numbers.
//
// The ELF file says which processor its code is for, so the command reads either's binaries wherever it runs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "report/symbols/elf_file.h"

namespace heapmon::symbols {

inline constexpr int kRegisters = 32;  // On the processor that has most.
inline constexpr int kNoRegister = -1;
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
  Operand target{};                // What is written, if anything.
  Operand source{};                // For a call, jump or branch: where to.
  uint32_t written_registers = 0;  // For a call, all that the callee may change.
  uint64_t address = 0, next = 0;
  // For Operation::other, what the written value is computed from. A register that only addresses memory is left out.
  uint32_t read_registers = 0;
  Operand read_memory{};
  Operand second_target{}, second_source{};  // Of a load or store of a pair.
  int stepped_register = kNoRegister;        // The base of an address, if `step` is added to it afterwards.
  int64_t step = 0;
  int tested_register = kNoRegister;  // Of a branch that compares it with zero, instead of looking at the flags.

  [[nodiscard]] bool is_jump() const {
    return operation >= Operation::jump && operation <= Operation::branch_if_unequal;
  }
};

// An instruction set, and its calling convention on Linux.
struct Processor {
  int registers = 0;
  int result_register = 0, stack_register = 0;
  std::span<const int> argument_registers{};
  bool result_address_is_argument = false;  // For a large result: it comes first, and has no register of its own.
  uint32_t stub_registers = 0;              // Those that an entry of the procedure linkage table may change.
  uint32_t jump_slot_relocation = 0, data_slot_relocation = 0, relative_relocation = 0;
  std::span<const uint64_t> call_lengths{};
  std::optional<Instruction> (*decode)(const ElfFile& file, uint64_t address) = nullptr;
};

extern const Processor kX86Processor, kAArch64Processor;

// For a processor that is neither, one that decodes nothing.
const Processor& processor_of(const ElfFile& file);

// Nothing if the bytes are no instruction that the decoder knows. It may do anything, so what follows is unknown too.
std::optional<Instruction> decode(const ElfFile& file, uint64_t address);

// The direct call, or call through the global offset table, that would return here.
std::optional<Instruction> call_before(const ElfFile& file, uint64_t return_address);

}  // namespace heapmon::symbols
