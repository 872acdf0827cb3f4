#include <array>
#include <cstring>
#include <span>
#include <string_view>

#include "report/symbols/inference/disassembler.h"
#include "report/symbols/inference/instruction.h"

namespace heapmon::symbols {
namespace {
namespace a64 {

using Kind = Operand::Kind;
using Operands = std::span<const cs_arm64_op>;

constexpr uint64_t kLength = 4;
constexpr std::array kCallLengths{kLength};
constexpr std::array kArguments{0, 1, 2, 3, 4, 5, 6, 7};
constexpr int kLinkRegister = 30;
constexpr int kStackRegister = 31;
constexpr uint32_t kCallerSaved = ((1U << 19) - 1) | 1U << kLinkRegister;
constexpr uint32_t kStubRegisters = 1U << 16 | 1U << 17;

// Of a register that holds a whole pointer.
int wide_number(unsigned name) {
  if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28) return static_cast<int>(name - ARM64_REG_X0);
  if (name == ARM64_REG_X29) return kLinkRegister - 1;
  if (name == ARM64_REG_X30) return kLinkRegister;
  return name == ARM64_REG_SP ? kStackRegister : kNoRegister;
}

int number_of(unsigned name) {
  if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30) return static_cast<int>(name - ARM64_REG_W0);
  return name == ARM64_REG_WSP ? kStackRegister : wide_number(name);
}

uint32_t bit_of(const cs_arm64_op& operand) {
  return operand.type == ARM64_OP_REG && number_of(operand.reg) != kNoRegister ? 1U << number_of(operand.reg) : 0;
}

// Nothing for a part of a register, and for a vector register.
Operand whole_register(const cs_arm64_op& operand) {
  if (operand.type != ARM64_OP_REG) return {};
  if (operand.reg == ARM64_REG_XZR) return {.kind = Kind::constant};
  const int number = wide_number(operand.reg);
  return {.kind = number == kNoRegister ? Kind::none : Kind::in_register, .base = number};
}

Operand code_address(const cs_arm64_op& operand) {
  if (operand.type != ARM64_OP_IMM) return whole_register(operand);
  return {.kind = Kind::constant, .value = operand.imm, .is_address = true};
}

// Adds a register, as `operand` shifts and extends it, to an address.
Operand with_index(Operand memory, unsigned index, const cs_arm64_op& operand) {
  constexpr unsigned kLargestShift = 16;
  const bool is_scaled = operand.shift.type == ARM64_SFT_LSL && operand.shift.value <= kLargestShift;
  const bool is_plain = operand.shift.type == ARM64_SFT_INVALID && wide_number(index) != kNoRegister;
  memory.index = number_of(index);
  // Any scale but 1 says that the register is no pointer. 0 also says that its value is of no use.
  memory.scale = is_scaled && operand.shift.value != 0 ? 1 << operand.shift.value : static_cast<int>(is_plain);
  return memory;
}

Instruction branch_on(const cs_arm64_op& tested, Operation operation, const cs_arm64_op& target) {
  const int number = whole_register(tested).base;
  return {.operation = number == kNoRegister ? Operation::branch : operation,
          .source = code_address(target),
          .tested_register = number};
}

Operation branch_for(arm64_cc condition) {
  if (condition == ARM64_CC_EQ) return Operation::branch_if_equal;
  if (condition == ARM64_CC_NE) return Operation::branch_if_unequal;
  return condition == ARM64_CC_INVALID || condition >= ARM64_CC_AL ? Operation::jump : Operation::branch;
}

std::optional<Instruction> control_instruction(const cs_insn& decoded, Operands operands) {
  if (decoded.id == ARM64_INS_RET) return Instruction{Operation::return_to_caller};
  if (operands.empty()) return std::nullopt;
  switch (decoded.id) {
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
      return Instruction{Operation::call, {}, code_address(operands[0]), kCallerSaved};
    case ARM64_INS_B:
    case ARM64_INS_BR:
      return Instruction{branch_for(decoded.detail->arm64.cc), {}, code_address(operands[0])};
    case ARM64_INS_CBZ:
      return branch_on(operands[0], Operation::branch_if_equal, operands.back());
    case ARM64_INS_CBNZ:
      return branch_on(operands[0], Operation::branch_if_unequal, operands.back());
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
      return Instruction{Operation::branch, {}, code_address(operands.back())};
    case ARM64_INS_BRK:
    case ARM64_INS_HLT:
      return Instruction{Operation::trap};
    case ARM64_INS_SVC:
      return Instruction{.written_registers = 1};
    default:
      return std::nullopt;
  }
}

Instruction transfer(std::string_view name, Operands registers, const Operand& memory) {
  Operand next_word = memory;
  next_word.value += kPointerSize;
  const bool is_store = name.starts_with("st");
  const bool is_pair = name == "ldp" || name == "stp";
  const bool is_plain =
      is_pair || name == "ldr" || name == "str" || name == "ldur" || name == "stur" || name == "ldar" || name == "stlr";
  Instruction instruction;
  if (is_plain && !registers.empty() && whole_register(registers[0]).kind != Kind::none) {
    const Operand first = whole_register(registers[0]);
    instruction = {Operation::copy, is_store ? memory : first, is_store ? first : memory};
    if (is_pair) {
      instruction.second_target = is_store ? next_word : whole_register(registers.back());
      instruction.second_source = is_store ? whole_register(registers.back()) : next_word;
    }
  } else if (is_store) {
    instruction.target = memory;
    for (const cs_arm64_op& stored : registers) instruction.read_registers |= bit_of(stored);
    // An exclusive store puts its outcome in the first register.
    if (name.find('x') != std::string_view::npos && !registers.empty())
      instruction.written_registers = bit_of(registers[0]);
  } else {
    for (const cs_arm64_op& loaded : registers) instruction.written_registers |= bit_of(loaded);
    instruction.read_memory = memory;
  }
  return instruction;
}

// The operands are the registers that are moved, the address, and perhaps what is added to its base afterwards.
Instruction load_or_store(const cs_insn& decoded, Operands registers, const cs_arm64_op& address, Operands after) {
  const Operand memory =
      with_index({.kind = Kind::memory, .base = wide_number(address.mem.base), .value = address.mem.disp},
                 address.mem.index, address);
  Instruction instruction = transfer(decoded.mnemonic, registers, memory);
  if (!after.empty() && after[0].type != ARM64_OP_IMM) {
    instruction.written_registers |= 1U << memory.base;
  } else if (!after.empty() || std::string_view(decoded.op_str).ends_with('!')) {
    instruction.stepped_register = memory.base;
    instruction.step = after.empty() ? memory.value : after[0].imm;
  }
  return instruction;
}

std::optional<Instruction> sum_instruction(const cs_insn& decoded, Operands operands) {
  const Operand target = whole_register(operands[0]);
  if (operands.size() != 3 || target.kind != Kind::in_register || whole_register(operands[1]).kind != Kind::in_register)
    return std::nullopt;
  Operand sum{.kind = Kind::memory, .base = wide_number(operands[1].reg)};
  const cs_arm64_op& added = operands[2];
  if (added.type == ARM64_OP_IMM) {
    sum.value = (decoded.id == ARM64_INS_SUB ? -1 : 1) * (added.imm << added.shift.value);
  } else if (decoded.id == ARM64_INS_ADD && added.type == ARM64_OP_REG) {
    sum = with_index(sum, added.reg, added);
  } else {
    return std::nullopt;
  }
  return Instruction{Operation::load_address, target, sum};
}

// Capstone's own account of which operands are written is unreliable, but only the first can be.
Instruction data_instruction(const cs_insn& decoded, Operands operands) {
  if (operands.empty()) return {};
  const Operand first = whole_register(operands[0]);
  const cs_arm64_op& last = operands.back();
  switch (decoded.id) {
    case ARM64_INS_MOV:
      if (first.kind == Kind::none || whole_register(last).kind == Kind::none) break;
      return {Operation::copy, first, whole_register(last)};
    case ARM64_INS_MOVZ:
      if (bit_of(operands[0]) == 0 || last.shift.value != 0) break;
      return {Operation::copy,
              {.kind = Kind::in_register, .base = number_of(operands[0].reg)},
              {.kind = Kind::constant, .value = last.imm}};
    case ARM64_INS_ADR:
    case ARM64_INS_ADRP:
      return {Operation::copy, first, code_address(last)};
    case ARM64_INS_ADD:
    case ARM64_INS_SUB:
      if (const auto sum = sum_instruction(decoded, operands)) return *sum;
      break;
    case ARM64_INS_CMP:
      if (first.kind == Kind::none || last.type != ARM64_OP_IMM || last.imm != 0) return {};
      return {Operation::compare_with_zero, {}, first};
    case ARM64_INS_CMN:
    case ARM64_INS_TST:
    case ARM64_INS_CCMP:
    case ARM64_INS_CCMN:
      return {};
    default:
      break;
  }
  Instruction instruction{.written_registers = bit_of(operands[0])};
  const bool keeps_some_bits = decoded.id == ARM64_INS_MOVK || std::string_view(decoded.mnemonic).starts_with("bf");
  for (const cs_arm64_op& read : operands.subspan(keeps_some_bits ? 0 : 1)) instruction.read_registers |= bit_of(read);
  return instruction;
}

// Capstone 4 is older than pointer authentication, whose `retaa` and `retab` end the functions of hardened code.
bool is_authenticated_return(std::span<const uint8_t> code) {
  constexpr uint32_t kWithKeyA = 0xd65f0bff;
  constexpr uint32_t kKeyB = 0x400;
  uint32_t word = 0;
  if (code.size() >= sizeof(word)) std::memcpy(&word, code.data(), sizeof(word));
  return (word & ~kKeyB) == kWithKeyA;
}

std::optional<Instruction> decode_alone(const ElfFile& file, uint64_t address) {
  thread_local Disassembler disassembler(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN);
  const auto code = address % kLength == 0 ? file.bytes_at(address) : std::span<const uint8_t>{};
  if (is_authenticated_return(code)) return Instruction{Operation::return_to_caller};
  const cs_insn* decoded = disassembler.read(code, address);
  if (decoded == nullptr) return std::nullopt;
  const Operands operands(decoded->detail->arm64.operands, decoded->detail->arm64.op_count);
  if (const auto control = control_instruction(*decoded, operands)) return control;
  for (size_t index = 0; index < operands.size(); ++index) {
    if (operands[index].type != ARM64_OP_MEM) continue;
    if (wide_number(operands[index].mem.base) == kNoRegister) return std::nullopt;
    return load_or_store(*decoded, operands.first(index), operands[index], operands.subspan(index + 1));
  }
  return data_instruction(*decoded, operands);
}

// The copy that last set a register, among the few instructions that lead straight to `address`.
std::optional<Instruction> copy_into(int number, const ElfFile& file, uint64_t address) {
  constexpr int kFarthest = 8;
  for (int steps = 0; steps < kFarthest; ++steps) {
    address -= kLength;
    auto earlier = decode_alone(file, address);
    if (!earlier || earlier->operation >= Operation::call) break;
    const auto is_it = [&](const Operand& target) { return target.kind == Kind::in_register && target.base == number; };
    if ((earlier->written_registers >> number & 1) != 0 || earlier->stepped_register == number ||
        is_it(earlier->second_target)) {
      break;
    }
    if (!is_it(earlier->target)) continue;
    earlier->address = address;
    return earlier->operation == Operation::copy ? earlier : std::nullopt;
  }
  return std::nullopt;
}

// A jump through a slot of the global offset table takes three instructions: `adrp`, `ldr` and `br`.
std::optional<Operand> slot_loaded_into(int number, const ElfFile& file, uint64_t address) {
  const auto load = copy_into(number, file, address);
  if (!load || load->source.kind != Kind::memory || load->source.index != kNoRegister) return std::nullopt;
  const auto page = copy_into(load->source.base, file, load->address);
  if (!page || !page->source.is_address) return std::nullopt;
  return Operand{.kind = Kind::memory, .value = page->source.value + load->source.value, .is_address = true};
}

std::optional<Instruction> decode_one(const ElfFile& file, uint64_t address) {
  auto instruction = decode_alone(file, address);
  if (!instruction) return std::nullopt;
  instruction->address = address;
  instruction->next = address + kLength;
  Operand& source = instruction->source;
  if (instruction->operation >= Operation::call && source.kind == Kind::in_register)
    source = slot_loaded_into(source.base, file, address).value_or(source);
  return instruction;
}

}  // namespace a64
}  // namespace

const Processor kAArch64Processor{.registers = kRegisters,
                                  .result_register = 0,
                                  .stack_register = a64::kStackRegister,
                                  .argument_registers = a64::kArguments,
                                  .stub_registers = a64::kStubRegisters,
                                  .jump_slot_relocation = R_AARCH64_JUMP_SLOT,
                                  .data_slot_relocation = R_AARCH64_GLOB_DAT,
                                  .relative_relocation = R_AARCH64_RELATIVE,
                                  .call_lengths = a64::kCallLengths,
                                  .decode = a64::decode_one};

}  // namespace heapmon::symbols
