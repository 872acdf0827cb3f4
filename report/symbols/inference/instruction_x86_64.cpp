#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "report/symbols/inference/disassembler.h"
#include "report/symbols/inference/instruction.h"

namespace heapmon::symbols {
namespace {
namespace x86 {

using Kind = Operand::Kind;

enum Register : uint8_t { rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, register_count = 16 };
constexpr uint32_t kCallerSaved = 0b0000'1111'0011'0111;
constexpr std::array<int, 6> kArguments{rdi, rsi, rdx, rcx, r8, r9};
constexpr std::array<uint64_t, 2> kCallLengths{5, 6};

// For each of Capstone's names, the number of the register that it is a part of.
constexpr auto kNumbers = [] {
  constexpr std::array<std::array<x86_reg, 5>, r8> kParts{{
      {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
      {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
      {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
      {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
      {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
      {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
      {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
      {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
  }};
  std::array<int, X86_REG_ENDING> numbers{};
  numbers.fill(kNoRegister);
  for (int index = 0; index < r8; ++index) {
    for (const x86_reg part : kParts[index]) numbers[part] = index;
    for (const int first : {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B}) numbers[first + index] = r8 + index;
  }
  numbers[X86_REG_INVALID] = kNoRegister;
  return numbers;
}();

int number_of(unsigned name) { return name < kNumbers.size() ? kNumbers[name] : kNoRegister; }

bool is_in_group(const cs_insn& decoded, unsigned group) {
  return std::ranges::count(std::span(decoded.detail->groups, decoded.detail->groups_count), group) != 0;
}

Operand simplify(const cs_x86_op& operand, const cs_insn& decoded, const ElfFile& file) {
  // Code that is linked for a fixed address holds addresses as plain numbers.
  const auto is_address = [&](int64_t value) { return file.is_fixed() && value >= 0x10000 && value < INT32_MAX; };
  if (operand.type == X86_OP_REG) {
    const int number = number_of(operand.reg);
    return {.kind = number == kNoRegister ? Kind::none : Kind::in_register, .base = number};
  }
  if (operand.type == X86_OP_IMM) {
    const bool is_relative = is_in_group(decoded, CS_GRP_BRANCH_RELATIVE);
    return {.kind = Kind::constant, .value = operand.imm, .is_address = is_relative || is_address(operand.imm)};
  }
  const x86_op_mem& memory = operand.mem;
  if (operand.type != X86_OP_MEM || memory.segment == X86_REG_FS) return {};
  if (memory.base == X86_REG_RIP) {
    const auto address = static_cast<int64_t>(decoded.address + decoded.size + memory.disp);
    return {.kind = Kind::memory, .value = address, .is_address = true};
  }
  const int base = number_of(memory.base);
  return {Kind::memory, base,        number_of(memory.index),
          memory.scale, memory.disp, base != rsp && is_address(memory.disp)};
}

Operation control_operation(const cs_insn& decoded) {
  switch (decoded.id) {
    case X86_INS_CALL:
    case X86_INS_LCALL:
      return Operation::call;
    case X86_INS_JMP:
    case X86_INS_LJMP:
      return Operation::jump;
    case X86_INS_JE:
      return Operation::branch_if_equal;
    case X86_INS_JNE:
      return Operation::branch_if_unequal;
    case X86_INS_RET:
      return Operation::return_to_caller;
    case X86_INS_UD0:
    case X86_INS_UD2:
#if CS_API_MAJOR >= 5
    case X86_INS_UD1:
#else
    case X86_INS_UD2B:
#endif
    case X86_INS_INT3:
    case X86_INS_HLT:
      return Operation::trap;
    default:
      return is_in_group(decoded, CS_GRP_BRANCH_RELATIVE) ? Operation::branch : Operation::other;
  }
}

Instruction data_instruction(const cs_insn& decoded, const Operand& first, Operand second) {
  const bool is_constant = second.kind == Kind::constant;
  const cs_x86& detail = decoded.detail->x86;
  const unsigned bytes = detail.op_count == 0 ? 0 : detail.operands[0].size;
  // Writing the low half of a register clears the rest, and a pushed constant is widened.
  const bool is_whole = bytes == kPointerSize || (decoded.id == X86_INS_PUSH && first.kind == Kind::constant) ||
                        (decoded.id == X86_INS_MOV && bytes == 4 && is_constant && first.kind == Kind::in_register);
  switch (is_whole ? decoded.id : 0) {
    case X86_INS_MOV:
    case X86_INS_MOVABS:
      return {Operation::copy, first, second};
    case X86_INS_LEA:
      return {Operation::load_address, first, second};
    case X86_INS_SUB:
      if (!is_constant) break;
      second = {.kind = Kind::constant, .value = -second.value};
      [[fallthrough]];
    case X86_INS_ADD:
      return {Operation::add, first, second};
    case X86_INS_PUSH:
      return {Operation::push, {}, first};
    case X86_INS_POP:
      return {Operation::pop, first, {}};
    case X86_INS_TEST:
      if (first.kind != second.kind || first.base != second.base) break;
      return {Operation::compare_with_zero, {}, first};
    case X86_INS_CMP:
      if (!is_constant || second.value != 0) break;
      return {Operation::compare_with_zero, {}, first};
    default:
      break;
  }
  return {};
}

// Capstone's own account of which operands are written has gaps, such as most vector stores. So the first operand
// counts as written unless the instruction is known to leave it alone.
size_t written_operands(const cs_insn& decoded) {
  switch (decoded.id) {
    case X86_INS_CMP:
    case X86_INS_TEST:
    case X86_INS_BT:
    case X86_INS_NOP:
    case X86_INS_MUL:
    case X86_INS_DIV:
    case X86_INS_IDIV:
    case X86_INS_FLD:
    case X86_INS_FILD:
    case X86_INS_PREFETCHT0:
    case X86_INS_PREFETCHT1:
    case X86_INS_PREFETCHT2:
    case X86_INS_PREFETCHNTA:
    case X86_INS_PREFETCHW:
      return 0;
    case X86_INS_IMUL:
      return decoded.detail->x86.op_count == 1 ? 0 : 1;
    case X86_INS_XCHG:
    case X86_INS_XADD:
    case X86_INS_MULX:
      return 2;
    default:
      return 1;
  }
}

// Those that no operand names.
uint32_t registers_also_written(const cs_insn& decoded) {
  uint32_t registers = 0;
  for (const unsigned name : std::span(decoded.detail->regs_write, decoded.detail->regs_write_count)) {
    if (number_of(name) != kNoRegister) registers |= 1U << number_of(name);
  }
  switch (decoded.id) {
    case X86_INS_CMPXCHG:
    case X86_INS_XLATB:
      return registers | 1U << rax;
    case X86_INS_SYSCALL:
      return registers | 1U << rax | 1U << rcx | 1U << r11;
    case X86_INS_ENTER:
    case X86_INS_LEAVE:
      return registers | 1U << rbp | 1U << rsp;
    default:
      return registers;
  }
}

void note_reads(const cs_insn& decoded, const ElfFile& file, Instruction& instruction) {
  const auto note = [&](int number) { instruction.read_registers |= number == kNoRegister ? 0 : 1U << number; };
  const std::span operands(decoded.detail->x86.operands, decoded.detail->x86.op_count);
  const bool clears = decoded.id == X86_INS_XOR && operands[0].type == X86_OP_REG && operands[1].type == X86_OP_REG &&
                      operands[0].reg == operands[1].reg;
  if (clears) return;
  for (const unsigned name : std::span(decoded.detail->regs_read, decoded.detail->regs_read_count))
    note(number_of(name));
  const std::string_view name = decoded.mnemonic;
  // Capstone has it the wrong way round for some stores, and a conditional move may leave its target as it was.
  const bool is_move = name.starts_with("mov") || name.starts_with("vmov");
  const bool only_writes_first =
      is_move || (!operands.empty() && operands[0].access == CS_AC_WRITE && !name.starts_with("cmov"));
  for (const cs_x86_op& each : operands.subspan(only_writes_first && !operands.empty() ? 1 : 0)) {
    const Operand read = simplify(each, decoded, file);
    if (read.kind == Kind::memory && decoded.id != X86_INS_LEA) {
      instruction.read_memory = read;
    } else {
      note(read.base);
      note(read.index);
    }
  }
}

std::optional<Instruction> decode_one(const ElfFile& file, uint64_t address) {
  thread_local Disassembler disassembler(CS_ARCH_X86, CS_MODE_64);
  const cs_insn* decoded = disassembler.read(file.bytes_at(address), address);
  if (decoded == nullptr) return std::nullopt;
  const cs_x86& detail = decoded->detail->x86;
  const auto operand = [&](size_t index) {
    return index < detail.op_count ? simplify(detail.operands[index], *decoded, file) : Operand{};
  };
  Instruction instruction{.operation = control_operation(*decoded), .source = operand(0)};
  if (instruction.operation == Operation::other) instruction = data_instruction(*decoded, operand(0), operand(1));
  if (instruction.operation == Operation::call) instruction.written_registers = kCallerSaved;
  if (instruction.operation == Operation::other) {
    instruction.written_registers = registers_also_written(*decoded);
    for (size_t index = 0; index < written_operands(*decoded); ++index) {
      const Operand written = operand(index);
      if (written.kind == Kind::in_register) instruction.written_registers |= 1U << written.base;
      if (written.kind == Kind::memory) instruction.target = written;
    }
    if (instruction.written_registers != 0 || instruction.target.kind == Kind::memory)
      note_reads(*decoded, file, instruction);
  }
  instruction.address = address;
  instruction.next = address + decoded->size;
  return instruction;
}

}  // namespace x86
}  // namespace

const Processor kX86Processor{.registers = x86::register_count,
                              .result_register = x86::rax,
                              .stack_register = x86::rsp,
                              .argument_registers = x86::kArguments,
                              .result_address_is_argument = true,
                              .jump_slot_relocation = R_X86_64_JUMP_SLOT,
                              .data_slot_relocation = R_X86_64_GLOB_DAT,
                              .relative_relocation = R_X86_64_RELATIVE,
                              .call_lengths = x86::kCallLengths,
                              .decode = x86::decode_one};

}  // namespace heapmon::symbols
