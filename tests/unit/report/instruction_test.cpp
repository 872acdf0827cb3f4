// The decoders behind type inference. What matters most is that no write to a register is missed.
#include "report/symbols/inference/instruction.h"

#include <Zydis/Zydis.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "tests/unit/catch.h"

namespace heapmon::symbols {
namespace {

constexpr uint64_t kCode = 0x5000;

// An ELF file whose only section is this code.
template <typename Unit>
ElfFile file_with(uint16_t machine, const std::vector<Unit>& code) {
  struct {
    Elf64_Ehdr header;
    std::array<Elf64_Shdr, 3> sections;
    std::array<char, 8> names;
  } start{};
  std::memcpy(start.header.e_ident, "\177ELF\2\1\1", 7);
  start.header.e_type = ET_DYN;
  start.header.e_machine = machine;
  start.header.e_shoff = sizeof(Elf64_Ehdr);
  start.header.e_shentsize = sizeof(Elf64_Shdr);
  start.header.e_shnum = start.sections.size();
  start.header.e_shstrndx = 2;
  const size_t size = code.size() * sizeof(Unit);
  start.sections[1] = {0, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, kCode, sizeof(start), size, 0, 0, 1, 0};
  start.sections[2] = {0, SHT_STRTAB, 0, 0, sizeof(start) - start.names.size(), start.names.size(), 0, 0, 1, 0};
  const int descriptor = memfd_create("code", MFD_CLOEXEC);
  REQUIRE(write(descriptor, &start, sizeof(start)) == sizeof(start));
  REQUIRE(write(descriptor, code.data(), size) == static_cast<ssize_t>(size));
  auto file = ElfFile::open("/proc/self/fd/" + std::to_string(descriptor));
  close(descriptor);
  return std::move(file).value();
}

std::string spelled(const Operand& operand) {
  if (operand.kind == Operand::Kind::none) return "-";
  std::string base = operand.base == kNoRegister ? "" : "r" + std::to_string(operand.base);
  if (operand.kind == Operand::Kind::in_register) return base;
  std::string value = (operand.is_address ? "@" : "#") + std::to_string(operand.value);
  if (operand.kind == Operand::Kind::constant) return value;
  const std::string index = "+r" + std::to_string(operand.index) + "*" + std::to_string(operand.scale);
  return "[" + base + (operand.index == kNoRegister ? "" : index) + value + "]";
}

// What the last of these AArch64 instructions does.
std::string effect_of(const std::vector<uint32_t>& words) {
  constexpr std::array kNames{"other", "copy", "address", "add",   "compare", "push",   "pop",
                              "call",  "jump", "branch",  "equal", "unequal", "return", "trap"};
  const auto found = decode(file_with(EM_AARCH64, words), kCode + 4 * (words.size() - 1));
  if (!found) return "unknown";
  std::string text = kNames.at(static_cast<size_t>(found->operation));
  text += " " + spelled(found->target) + " " + spelled(found->source);
  if (found->second_target.kind != Operand::Kind::none)
    text += " and " + spelled(found->second_target) + " " + spelled(found->second_source);
  if (found->stepped_register != kNoRegister)
    text += " then r" + std::to_string(found->stepped_register) + "+=" + std::to_string(found->step);
  if (found->tested_register != kNoRegister) text += " on r" + std::to_string(found->tested_register);
  for (int number = 0; number < kRegisters; ++number) {
    if ((found->written_registers >> number & 1) != 0) text += " !r" + std::to_string(number);
  }
  return text;
}

TEST_CASE("AArch64's loads and stores move pairs and step their base") {
  CHECK(effect_of({0xa9be07e0}) == "copy [r31#-32] r0 and [r31#-24] r1 then r31+=-32");  // stp x0, x1, [sp, #-32]!
  CHECK(effect_of({0xa9408800}) == "copy r0 [r0#8] and r2 [r0#16]");                     // ldp x0, x2, [x0, #8]
  CHECK(effect_of({0xf84107e3}) == "copy r3 [r31#0] then r31+=16");                      // ldr x3, [sp], #16
  CHECK(effect_of({0xf822d820}) == "copy [r1+r2*8#0] r0");                               // str x0, [x1, w2, sxtw #3]
  CHECK(effect_of({0x29400801}) == "other - - !r1 !r2");                                 // ldp w1, w2, [x0]
  CHECK(effect_of({0xc8037c20}) == "other [r1#0] - !r3");                                // stxr w3, x0, [x1]
  CHECK(effect_of({0x4cc27020}) == "other - - !r1");                                     // ld1 {v0.16b}, [x1], x2
}

TEST_CASE("AArch64's arithmetic and branches") {
  CHECK(effect_of({0x91400441}) == "address r1 [r2#4096]");   // add x1, x2, #1, lsl #12
  CHECK(effect_of({0xd100c3ff}) == "address r31 [r31#-48]");  // sub sp, sp, #48
  CHECK(effect_of({0x910003fd}) == "copy r29 r31");           // mov x29, sp
  CHECK(effect_of({0xf2a00024}) == "other - - !r4");          // movk x4, #1, lsl #16
  CHECK(effect_of({0xeb01001f}) == "other - -");              // cmp x0, x1
  CHECK(effect_of({0xb4000080}) == "equal - @20496 on r0");   // cbz x0, .+16
  CHECK(effect_of({0x35000080}) == "branch - @20496");        // cbnz w0, .+16
  CHECK(effect_of({0xd65f0bff}) == "return - -");             // retaa
  // adrp x16, .; ldr x17, [x16, #24]; add x16, x16, #24; br x17
  CHECK(effect_of({0x90000010, 0xf9400e11, 0x91006210, 0xd61f0220}) == "jump - [@20504]");
  CHECK(effect_of({0xf9400e11, 0x91006210, 0xd61f0220}) == "jump - r17");
}

TEST_CASE("an instruction is unknown rather than misread") {
  // ldadd x0, x1, [x2], which Capstone 4 lacks.
  const std::string atomic = effect_of({0xf8200041});
  CHECK((atomic == "unknown" || atomic.ends_with("!r1")));
  CHECK(effect_of({0xffffffff}) == "unknown");
  const std::vector<uint8_t> call{0xe8, 0, 0, 0, 0};
  CHECK(call_before(file_with(EM_X86_64, call), kCode + call.size()));
  CHECK_FALSE(decode(file_with(EM_X86_64, std::vector<uint8_t>{0xe8, 0}), kCode));
  CHECK_FALSE(decode(file_with(EM_RISCV, call), kCode));
}

#ifdef __x86_64__
uint32_t registers_written(const ZydisDecodedInstruction& instruction, std::span<const ZydisDecodedOperand> operands) {
  constexpr std::array kInDwarfOrder{ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX,
                                     ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
                                     ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11,
                                     ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15};
  uint32_t registers = 0;
  for (const ZydisDecodedOperand& operand : operands.first(instruction.operand_count)) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0)
      continue;
    const auto whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value);
    registers |= 1U << (std::ranges::find(kInDwarfOrder, whole) - kInDwarfOrder.begin());
  }
  return registers & 0xffff;
}

TEST_CASE("on this program's own code, the x86-64 decoder sees every write that Zydis does") {
  const ElfFile file = ElfFile::open("/proc/self/exe").value();
  const GElf_Shdr& text = std::ranges::find(file.sections(), ".text", &ElfFile::Section::name)->header;
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction reference{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
  std::vector<uint64_t> wrong;
  for (uint64_t address = text.sh_addr; address < text.sh_addr + text.sh_size; address += reference.length) {
    const auto code = file.bytes_at(address);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &reference, operands.data())))
      FAIL("no instruction at " << address);
    const Instruction found = decode(file, address).value_or(Instruction{});
    const bool misses_a_write = (registers_written(reference, operands) & ~found.written_registers) != 0;
    if (found.next != address + reference.length || (found.operation == Operation::other && misses_a_write))
      wrong.push_back(address);
  }
  CHECK(wrong.empty());
}
#endif

}  // namespace
}  // namespace heapmon::symbols
