#include "core/arch/x86_64/undo.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

namespace heapmon {
namespace {

// Registers, in the order of their encodings.
constexpr unsigned kRax = 1 << 0, kRdx = 1 << 2, kRsp = 1 << 4, kScratch = 0b0000'1111'1100'0111;
// Stands for the operand if that is in memory. Nothing may write to it.
constexpr unsigned kMemory = 1 << 16;

constexpr uint16_t kBranchMark = 0x0f1e;  // endbr64

bool is_push(uint16_t opcode) { return (opcode & 0xfff8) == 0x50; }

struct UndoneOperands {
  unsigned member;   // Of a group of opcodes.
  unsigned named;    // The register that those same bits name otherwise.
  unsigned operand;  // A register, or kMemory.
  unsigned address;  // The registers from which an address is computed.
};

UndoneOperands operands_of(const uint8_t* modrm, uint8_t rex) {
  const auto bit = [rex](unsigned number, unsigned rex_bit) {
    return 1U << ((number & 7) | ((rex & rex_bit) != 0 ? 8 : 0));
  };
  UndoneOperands operands{static_cast<unsigned>(*modrm >> 3 & 7), bit(*modrm >> 3, 4), bit(*modrm, 1), 0};
  const unsigned mode = *modrm >> 6;
  if (mode == 3) return operands;
  operands.operand = kMemory;
  const bool has_index = (*modrm & 7) == 4;
  const uint8_t base = modrm[has_index ? 1 : 0];
  if (mode != 0 || (base & 7) != 5) operands.address = bit(base, 1);
  if (has_index) operands.address |= bit(modrm[1] >> 3, 2);
  return operands;
}

struct Use {
  unsigned reads, writes;
};

// Of the instructions that have a ModRM byte and do nothing but compute. Those on parts of registers only compare.
std::optional<Use> use_of(uint16_t opcode, const UndoneOperands& it) {
  const unsigned both = it.named | it.operand;
  constexpr unsigned kCompare = 7, kMultiply = 4;
  if (opcode == 0x31 && it.named == it.operand) return Use{0, it.named};
  if (opcode == 0x39 || opcode == 0x3b || opcode == 0x85) return Use{both, 0};
  if (opcode < 0x38 && (opcode & 5) == 1) return Use{both, (opcode & 2) != 0 ? it.named : it.operand};
  if (opcode == 0x80 && it.member == kCompare && it.operand == kMemory) return Use{0, 0};
  if (opcode == 0x81 || opcode == 0x83) return Use{it.operand, it.member == kCompare ? 0 : it.operand};
  if (opcode == 0xc1) return Use{it.operand, it.operand};
  if (opcode == 0x89) return Use{it.named, it.operand};
  if (opcode == 0x8b || opcode == 0x8d || opcode == 0x63) return Use{it.operand, it.named};
  if (opcode == 0xc7) return Use{0, it.operand};
  if (opcode == 0xf7 && it.member == kMultiply) return Use{it.operand | kRax, kRax | kRdx};
  if ((opcode & 0xfff0) == 0x0f90 && it.operand == kRax) return Use{kRax, kRax};  // Sets al from a flag.
  return std::nullopt;
}

}  // namespace

bool Undo::prepend(std::span<const uint8_t> bytes) {
  if (bytes.size() > bytes_.size() - size_) return false;
  size_ += bytes.size();
  std::ranges::copy(bytes, bytes_.end() - size_);
  return true;
}

bool Undo::use(unsigned reads, unsigned writes) {
  needed_ |= reads & ~overwritten_;
  overwritten_ |= writes;
  return (writes & ~(pushed_ | (kScratch & ~needed_))) == 0;
}

bool Undo::add(const uint8_t* code, const Instruction& instruction) {
  constexpr unsigned kSubtract = 5;
  const uint16_t opcode = instruction.opcode;
  if (opcode == kBranchMark || (instruction.flow == Instruction::Flow::padding && opcode != 0xcc)) return true;
  if (instruction.flow != Instruction::Flow::onward || instruction.is_narrow) return false;
  if (is_push(opcode)) {
    const unsigned pushed = 1U << ((opcode & 7) | (instruction.rex & 1) << 3);
    pushed_ |= pushed & ~overwritten_;
    const std::array<uint8_t, 2> pop{0x41, static_cast<uint8_t>(opcode | 8)};
    return pushed != kRsp && prepend(std::span(pop).last((instruction.rex & 1) != 0 ? 2 : 1));
  }
  if (instruction.modrm_at == 0) return false;
  const UndoneOperands operands = operands_of(code + instruction.modrm_at, instruction.rex);
  if ((opcode == 0x81 || opcode == 0x83) && operands.member == kSubtract && operands.operand == kRsp) {
    std::array<uint8_t, kLongestInstruction> addition{};
    std::memcpy(addition.data(), code, instruction.length);
    addition[instruction.modrm_at] &= 0b1100'0111;
    return prepend(std::span(addition).first(instruction.length));
  }
  const std::optional<Use> used = use_of(opcode, operands);
  return used && use(used->reads | operands.address, used->writes);
}

uintptr_t forwarded_to(const uint8_t* function) {
  using Flow = Instruction::Flow;
  constexpr unsigned kLaterArguments = 0b0011'0100'0110;
  constexpr size_t kLongestForwarding = 40;
  for (const uint8_t* at = function; at < function + kLongestForwarding;) {
    const std::optional<Instruction> next = decode_instruction(at);
    if (!next || next->flow == Flow::branch) break;
    const uint8_t* start = std::exchange(at, at + next->length);
    if (next->flow != Flow::onward && next->flow != Flow::padding)
      return reinterpret_cast<uintptr_t>(at) + next->distance;
    if (is_push(next->opcode) || next->opcode == kBranchMark) continue;
    const std::optional<Use> used =
        next->modrm_at != 0 ? use_of(next->opcode, operands_of(start + next->modrm_at, next->rex)) : std::nullopt;
    if (!used || (used->writes & kLaterArguments) != 0) break;
  }
  return 0;
}

}  // namespace heapmon
