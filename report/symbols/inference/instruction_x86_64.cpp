#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>
#include <span>

#include "report/symbols/inference/instruction.h"

namespace heapmon::symbols {
namespace {

using Kind = Operand::Kind;

constexpr std::array kInDwarfOrder{ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX,
                                   ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
                                   ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11,
                                   ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15};
constexpr uint32_t kCallerSaved = 0b0000'1111'0011'0111;

int register_number(ZydisRegister name) {
  const auto* found =
      std::ranges::find(kInDwarfOrder, ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name));
  return found == kInDwarfOrder.end() ? kNoRegister : static_cast<int>(found - kInDwarfOrder.begin());
}

Operand simplify(const ZydisDecodedOperand& operand, uint64_t next, const ElfFile& file) {
  // Code that is linked for a fixed address holds addresses as plain numbers.
  const auto is_address = [&](int64_t value) { return file.is_fixed() && value >= 0x10000 && value < INT32_MAX; };
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    const int number = register_number(operand.reg.value);
    return {.kind = number == kNoRegister ? Kind::none : Kind::in_register, .base = number};
  }
  if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    const bool is_relative = operand.imm.is_relative != 0;
    const auto value = static_cast<int64_t>(operand.imm.value.u + (is_relative ? next : 0));
    return {.kind = Kind::constant, .value = value, .is_address = is_relative || is_address(value)};
  }
  const auto& memory = operand.mem;
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || memory.segment == ZYDIS_REGISTER_FS) return {};
  if (memory.base == ZYDIS_REGISTER_RIP) {
    return {.kind = Kind::memory, .value = static_cast<int64_t>(next + memory.disp.value), .is_address = true};
  }
  const int base = register_number(memory.base);
  return {Kind::memory,
          base,
          register_number(memory.index),
          memory.scale,
          memory.disp.value,
          base != kStackRegister && is_address(memory.disp.value)};
}

Operation control_operation(const ZydisDecodedInstruction& decoded) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
      return Operation::call;
    case ZYDIS_MNEMONIC_JMP:
      return Operation::jump;
    case ZYDIS_MNEMONIC_JZ:
      return Operation::branch_if_equal;
    case ZYDIS_MNEMONIC_JNZ:
      return Operation::branch_if_unequal;
    case ZYDIS_MNEMONIC_RET:
      return Operation::return_to_caller;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
      return Operation::trap;
    default:
      return decoded.meta.category == ZYDIS_CATEGORY_COND_BR ? Operation::branch : Operation::other;
  }
}

Instruction data_instruction(const ZydisDecodedInstruction& decoded, const Operand& first, Operand second) {
  const bool is_constant = second.kind == Kind::constant;
  // Writing the low half of a register clears the rest.
  const bool is_whole =
      decoded.operand_width == 64 || (decoded.mnemonic == ZYDIS_MNEMONIC_MOV && decoded.operand_width == 32 &&
                                      is_constant && first.kind == Kind::in_register);
  switch (is_whole ? decoded.mnemonic : ZYDIS_MNEMONIC_INVALID) {
    case ZYDIS_MNEMONIC_MOV:
      return {Operation::copy, first, second};
    case ZYDIS_MNEMONIC_LEA:
      return {Operation::load_address, first, second};
    case ZYDIS_MNEMONIC_SUB:
      if (!is_constant) break;
      second = {.kind = Kind::constant, .value = -second.value};
      [[fallthrough]];
    case ZYDIS_MNEMONIC_ADD:
      return {Operation::add, first, second};
    case ZYDIS_MNEMONIC_PUSH:
      return {Operation::push, {}, first};
    case ZYDIS_MNEMONIC_POP:
      return {Operation::pop, first, {}};
    case ZYDIS_MNEMONIC_TEST:
      if (first.kind != second.kind || first.base != second.base) break;
      return {Operation::compare_with_zero, {}, first};
    case ZYDIS_MNEMONIC_CMP:
      if (!is_constant || second.value != 0) break;
      return {Operation::compare_with_zero, {}, first};
    default:
      break;
  }
  return {};
}

void note_reads(const ZydisDecodedInstruction& decoded, std::span<const ZydisDecodedOperand> operands,
                const ElfFile& file, Instruction& instruction) {
  const auto note = [&](int number) { instruction.read_registers |= number == kNoRegister ? 0 : 1U << number; };
  const auto is_register = [&](size_t index) { return operands[index].type == ZYDIS_OPERAND_TYPE_REGISTER; };
  const bool clears = decoded.mnemonic == ZYDIS_MNEMONIC_XOR && is_register(0) && is_register(1) &&
                      operands[0].reg.value == operands[1].reg.value;
  if (clears) return;
  for (const ZydisDecodedOperand& each : operands) {
    const bool is_sum = each.type == ZYDIS_OPERAND_TYPE_MEMORY && each.mem.type == ZYDIS_MEMOP_TYPE_AGEN;
    // A conditional move may leave its target as it was.
    if (!is_sum && (each.actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE)) == 0) continue;
    const Operand read = simplify(each, instruction.next, file);
    if (read.kind == Kind::memory && !is_sum) {
      instruction.read_memory = read;
    } else {
      note(read.base);
      note(read.index);
    }
  }
}

}  // namespace

std::optional<Instruction> decode(const ElfFile& file, uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  const auto code = file.bytes_at(address);
  if (code.empty() || !ZYAN_SUCCESS(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
      !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded, operands.data()))) {
    return std::nullopt;
  }
  const uint64_t next = address + decoded.length;
  const auto operand = [&](size_t index) {
    return index < decoded.operand_count_visible ? simplify(operands[index], next, file) : Operand{};
  };
  Instruction instruction{.operation = control_operation(decoded), .target = {}, .source = operand(0)};
  if (instruction.operation == Operation::other) instruction = data_instruction(decoded, operand(0), operand(1));
  if (instruction.operation == Operation::call) instruction.written_registers = kCallerSaved;
  for (const auto& each :
       std::span(operands).first(instruction.operation == Operation::other ? decoded.operand_count : 0)) {
    if ((each.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
    const Operand written = simplify(each, next, file);
    if (written.kind == Kind::in_register) instruction.written_registers |= 1U << written.base;
    if (written.kind == Kind::memory) instruction.target = written;
  }
  instruction.address = address;
  instruction.next = next;
  if (instruction.operation == Operation::other &&
      (instruction.written_registers != 0 || instruction.target.kind == Kind::memory)) {
    note_reads(decoded, std::span(operands).first(decoded.operand_count), file, instruction);
  }
  return instruction;
}

std::optional<Instruction> call_before(const ElfFile& file, uint64_t return_address) {
  for (const uint64_t length : {5, 6}) {
    const auto call = decode(file, return_address - length);
    if (call && call->operation == Operation::call && call->next == return_address && call->source.is_address)
      return call;
  }
  return std::nullopt;
}

}  // namespace heapmon::symbols
