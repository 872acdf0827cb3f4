#include "core/arch/x86_64/prologue.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string_view>

namespace heapmon {
namespace {

using Flow = Instruction::Flow;

// What follows each opcode, sixteen opcodes to a line:
//   -  nothing          m  a ModRM operand    b  a byte           z  two or four bytes    v  up to eight bytes
//   B  m, then b        Z  m, then z          g  a group, told apart by its ModRM byte
//   c  a short branch   C  a long branch      j  a short jump     J  a long jump          r  a return
//   n  a no-op          N  a no-op, with m    t  a trap           K  a call           .  refused
constexpr std::string_view kOneByteOpcodes =
    "mmmmbz..mmmmbz.."
    "mmmmbz..mmmmbz.."
    "mmmmbz..mmmmbz.."
    "mmmmbz..mmmmbz.."
    "................"
    "----------------"
    "...m....zZbB...."
    "cccccccccccccccc"
    "BZ.Bmmmmmmmm.m.."
    "n---------......"
    "........bz......"
    "bbbbbbbbvvvvvvvv"
    "BB.r..gg....t..."
    "mmmm............"
    "........KJ.j...."
    "......gg.......g";
constexpr std::string_view kTwoByteOpcodes =
    "................"
    "mm......m.....mN"
    "........mm......"
    "................"
    "mmmmmmmmmmmmmmmm"
    ".......m........"
    "..............mm"
    "..............mm"
    "CCCCCCCCCCCCCCCC"
    "mmmmmmmmmmmmmmmm"
    "...m...........m"
    "mm....mmm...mmmm"
    "mm.............."
    "......m........."
    "...............m"
    "................";
static_assert(kOneByteOpcodes.size() == 256 && kTwoByteOpcodes.size() == 256);

bool is_prefix(uint8_t byte) {
  return byte == 0x66 || byte == 0x2e || byte == 0x3e || byte == 0x64 || byte == 0xf0 || byte == 0xf2 || byte == 0xf3;
}

// The letter that stands for a member of a group. `k` is an indirect call, and `l` an indirect jump.
char group_member(uint8_t opcode, uint8_t modrm) {
  const size_t member = modrm >> 3 & 7;
  switch (opcode) {
    case 0xc6:
      return "B......."[member];
    case 0xc7:
      return "Z......."[member];
    case 0xf6:
      return "B.mmmm.."[member];
    case 0xf7:
      return "Z.mmmm.."[member];
    default:
      return "mmk.l.m."[member];
  }
}

int32_t word_at(const uint8_t* bytes) {
  int32_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

void take_operand(const uint8_t* code, Instruction& instruction) {
  instruction.modrm_at = instruction.length;
  const uint8_t modrm = code[instruction.length++];
  const unsigned mode = modrm >> 6;
  const bool has_index = mode != 3 && (modrm & 7) == 4;
  const unsigned base = (has_index ? code[instruction.length++] : modrm) & 7;
  if (mode == 0 && base == 5 && !has_index) instruction.data_distance_at = instruction.length;
  if (mode == 2 || (mode == 0 && base == 5)) instruction.length += 4;
  if (mode == 1) ++instruction.length;
}

class CodeWriter {
 public:
  explicit CodeWriter(std::span<uint8_t> place) : left_(place) {}

  [[nodiscard]] bool has_failed() const { return has_failed_; }

  uint8_t* add(std::span<const uint8_t> bytes) {
    has_failed_ |= bytes.size() > left_.size();
    if (has_failed_) return nullptr;
    uint8_t* start = left_.data();
    std::ranges::copy(bytes, start);
    left_ = left_.subspan(bytes.size());
    return start;
  }

  // Adds an instruction, and makes the distance within it lead from its end to the target.
  void add_aimed(std::span<const uint8_t> bytes, size_t distance_at, uintptr_t target) {
    uint8_t* start = add(bytes);
    const auto distance = static_cast<intptr_t>(target - reinterpret_cast<uintptr_t>(left_.data()));
    const auto word = static_cast<int32_t>(distance);
    has_failed_ |= word != distance;
    if (!has_failed_) std::memcpy(start + distance_at, &word, sizeof word);
  }

  void add_jump(uintptr_t target) { add_aimed(std::array<uint8_t, kJumpBytes>{kJumpOpcode}, 1, target); }

  // Pushes the return address, from the word after the jump.
  void add_call(uintptr_t target, uintptr_t return_address) {
    add(std::array<uint8_t, 6>{0xff, 0x35, kJumpBytes});
    add_jump(target);
    add(std::bit_cast<std::array<uint8_t, sizeof return_address>>(return_address));
  }

 private:
  std::span<uint8_t> left_;
  bool has_failed_ = false;
};

}  // namespace

std::optional<Instruction> decode_instruction(const uint8_t* code) {
  Instruction instruction{};
  size_t& length = instruction.length;
  bool& is_narrow = instruction.is_narrow;
  for (; is_prefix(code[length]) && length < kLongestInstruction; ++length) is_narrow |= code[length] == 0x66;
  const bool has_rex = (code[length] & 0xf0) == 0x40;
  if (has_rex) instruction.rex = code[length++];
  const bool is_wide = (instruction.rex & 8) != 0;
  const bool is_escaped = code[length] == 0x0f;
  length += is_escaped ? 1 : 0;
  const uint8_t opcode = code[length++];
  char form = (is_escaped ? kTwoByteOpcodes : kOneByteOpcodes)[opcode];
  if (form == 'g') form = group_member(opcode, code[length]);
  const auto is_one_of = [form](std::string_view forms) { return forms.find(form) != std::string_view::npos; };
  if (form == '.' || (is_narrow && is_one_of("cCjJKr"))) return std::nullopt;

  if (is_one_of("mBZNkl")) take_operand(code, instruction);
  if (is_one_of("cj")) instruction.distance = (code[length] ^ 0x80) - 0x80;  // A signed byte.
  if (is_one_of("CJK")) instruction.distance = word_at(code + length);
  if (is_one_of("bBcj")) ++length;
  if (is_one_of("zZvCJK")) length += form == 'v' && is_wide ? 8 : (is_narrow && !is_wide ? 2 : 4);
  instruction.opcode = is_escaped ? 0x0f00 | opcode : opcode;
  if (is_one_of("kK")) instruction.flow = Flow::call;
  if (is_one_of("cC")) instruction.flow = Flow::branch;
  if (is_one_of("jJ")) instruction.flow = Flow::jump;
  if (is_one_of("rl")) instruction.flow = Flow::leaves;
  if (is_one_of("Nt") || (form == 'n' && !has_rex)) instruction.flow = Flow::padding;
  return length <= kLongestInstruction ? std::optional(instruction) : std::nullopt;
}

bool move_instructions(std::span<const uint8_t> code, std::span<uint8_t> place) {
  CodeWriter writer(place);
  while (!code.empty()) {
    const std::optional<Instruction> instruction = decode_instruction(code.data());
    if (!instruction || instruction->length > code.size()) return false;
    const std::span<const uint8_t> bytes = code.first(instruction->length);
    code = code.subspan(bytes.size());
    const auto end = reinterpret_cast<uintptr_t>(code.data());
    if (instruction->flow == Flow::call) {
      if (instruction->opcode != kCallOpcode || !code.empty()) return false;
      writer.add_call(end + instruction->distance, end);
      return !writer.has_failed();
    }
    if (instruction->flow == Flow::branch) {
      const std::array<uint8_t, 6> branch{0x0f, static_cast<uint8_t>(0x80 | (instruction->opcode & 0xf))};
      writer.add_aimed(branch, 2, end + instruction->distance);
    } else if (instruction->flow == Flow::jump) {
      writer.add_jump(end + instruction->distance);
    } else if (const size_t at = instruction->data_distance_at; at != 0) {
      writer.add_aimed(bytes, at, end + word_at(&bytes[at]));
    } else {
      writer.add(bytes);
    }
  }
  writer.add_jump(reinterpret_cast<uintptr_t>(code.data()));
  return !writer.has_failed();
}

void write_far_jump(uint8_t* place, uintptr_t target) {
  constexpr std::array<uint8_t, 6> kJumpThroughNextWord{0xff, 0x25};
  std::memcpy(std::ranges::copy(kJumpThroughNextWord, place).out, &target, sizeof target);
}

}  // namespace heapmon
