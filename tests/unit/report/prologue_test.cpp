// The library's small decoder, held against a full one.
#include "core/arch/x86_64/prologue.h"

#include <Zydis/Zydis.h>

#include <array>
#include <cstring>
#include <random>
#include <vector>

#include "core/arch/x86_64/undo.h"
#include "tests/unit/catch.h"

namespace heapmon {
namespace {

using Bytes = std::vector<uint8_t>;

struct Reference {
  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
};

std::optional<Reference> reference_at(const uint8_t* code) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  Reference found{};
  const ZyanStatus status =
      ZydisDecoderDecodeFull(&decoder, code, kLongestInstruction, &found.instruction, found.operands.data());
  return ZYAN_SUCCESS(status) ? std::optional(found) : std::nullopt;
}

// The address that the instruction refers to relative to its own; 0 if none.
uint64_t aim_of(const Reference& reference, const uint8_t* code) {
  for (const ZydisDecodedOperand& operand :
       std::span(reference.operands).first(reference.instruction.operand_count_visible)) {
    const bool is_relative = (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP) ||
                             (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand.imm.is_relative != 0);
    ZyanU64 aim = 0;
    if (is_relative && ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&reference.instruction, &operand,
                                                             reinterpret_cast<uintptr_t>(code), &aim)))
      return aim;
  }
  return 0;
}

// Calls `visit(code, ours, reference)` for random instructions that both decoders accept.
template <class Visit>
void for_random_instructions(Visit visit) {
  std::mt19937 random(13);
  static std::array<uint8_t, 32> code;
  for (int round = 0; round < 60000; ++round) {
    for (uint8_t& byte : code) byte = static_cast<uint8_t>(random());
    size_t at = 0;
    if (random() % 8 == 0) code[at++] = std::array<uint8_t, 4>{0x66, 0x64, 0xf3, 0xf0}[random() % 4];
    if (random() % 2 == 0) code[at++] = static_cast<uint8_t>(0x40 + random() % 16);
    if (random() % 4 == 0) code[at] = 0x0f;
    const std::optional<Instruction> ours = decode_instruction(code.data());
    const std::optional<Reference> reference = reference_at(code.data());
    if (ours && reference) visit(code.data(), *ours, *reference);
  }
}

Bytes undo_of(const Bytes& code) {
  Undo undo;
  for (size_t at = 0; at < code.size();) {
    const std::optional<Instruction> next = decode_instruction(&code[at]);
    if (!next || !undo.add(&code[at], *next)) return {0};
    at += next->length;
  }
  return {undo.code().begin(), undo.code().end()};
}

TEST_CASE("an instruction has its true length, and keeps its aim when it is moved") {
  int moved = 0;
  for_random_instructions([&](const uint8_t* code, const Instruction& ours, const Reference& reference) {
    REQUIRE(ours.length == reference.instruction.length);
    static std::array<uint8_t, 64> place;
    if (!move_instructions({code, ours.length}, place)) return;
    const Reference copy = reference_at(place.data()).value_or(Reference{});
    const uint8_t* rest = &place[copy.instruction.length];
    if (reference.instruction.mnemonic == ZYDIS_MNEMONIC_CALL) {
      REQUIRE(copy.instruction.mnemonic == ZYDIS_MNEMONIC_PUSH);
      const uint8_t* pushed = nullptr;
      std::memcpy(&pushed, reinterpret_cast<const void*>(aim_of(copy, place.data())), sizeof pushed);
      REQUIRE(pushed == code + ours.length);
      REQUIRE(aim_of(reference_at(rest).value_or(Reference{}), rest) == aim_of(reference, code));
      return;
    }
    REQUIRE(copy.instruction.mnemonic == reference.instruction.mnemonic);
    REQUIRE(aim_of(copy, place.data()) == aim_of(reference, code));
    REQUIRE(aim_of(reference_at(rest).value_or(Reference{}), rest) == reinterpret_cast<uintptr_t>(code) + ours.length);
    ++moved;
  });
  CHECK(moved > 20000);
}

TEST_CASE("a first instruction that needs no undoing writes neither memory nor a register that matters") {
  int accepted = 0;
  for_random_instructions([&](const uint8_t* code, const Instruction& ours, const Reference& reference) {
    if (Undo undo; !undo.add(code, ours) || !undo.code().empty()) return;
    for (const ZydisDecodedOperand& operand :
         std::span(reference.operands).first(reference.instruction.operand_count)) {
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
      REQUIRE(operand.type == ZYDIS_OPERAND_TYPE_REGISTER);
      const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value);
      REQUIRE(!(whole >= ZYDIS_REGISTER_RBX && whole <= ZYDIS_REGISTER_RBP));
      REQUIRE(!(whole >= ZYDIS_REGISTER_R12 && whole <= ZYDIS_REGISTER_R15));
    }
    ++accepted;
  });
  CHECK(accepted > 1000);
}

TEST_CASE("a prologue is undone in reverse, unless it has lost an argument") {
  // push r12; push rbx; mov rbx, rdi; sub rsp, 16
  CHECK(undo_of({0x41, 0x54, 0x53, 0x48, 0x89, 0xfb, 0x48, 0x83, 0xec, 0x10}) ==
        Bytes{0x48, 0x83, 0xc4, 0x10, 0x5b, 0x41, 0x5c});
  CHECK(undo_of({0x48, 0x89, 0xf8, 0x48, 0xc1, 0xe8, 0x1a}).empty());  // mov rax, rdi; shr rax, 26
  CHECK(undo_of({0x48, 0x89, 0xfe, 0x48, 0x89, 0xd7}) == Bytes{0});    // mov rsi, rdi; mov rdi, rdx
  CHECK(undo_of({0x48, 0x89, 0xfb}) == Bytes{0});                      // mov rbx, rdi
}

}  // namespace
}  // namespace heapmon
