#include "core/arch/frame_guess.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <initializer_list>

#include "core/arch/processor.h"
#include "core/arch/x86_64/prologue.h"

namespace heapmon {
namespace {

using Flow = Instruction::Flow;
using Bytes = std::array<uint8_t, 2 * kLongestInstruction + 2>;

constexpr unsigned kSp = 4, kBp = 5, kNoRegister = 16;
constexpr uint8_t kPushBp = 0x55, kLeave = 0xc9, kReturn = 0xc3, kTrap = 0xcc;
constexpr int32_t kWord = 8, kLargestFrame = 1 << 24;
constexpr FrameGuess kByFramePointer{true, 2 * kWord, -kWord, -2 * kWord};

bool is_any_of(unsigned value, std::initializer_list<unsigned> values) {
  return std::ranges::find(values, value) != values.end();
}

class CodeReader {
 public:
  explicit CodeReader(const ReadableCode& code) : code_(code) {}

  // What cannot be read looks like a trap.
  uint8_t byte_at(uintptr_t address) {
    const uintptr_t page = address / kSmallestPage * kSmallestPage;
    if (address < code_.start || address >= code_.end || page == 0) return kTrap;
    uintptr_t& known = readable_[page / kSmallestPage % readable_.size()];
    if (known != page && !code_.is_readable(page)) return kTrap;
    known = page;
    return *reinterpret_cast<const uint8_t*>(address);
  }

  Bytes bytes_at(uintptr_t address) {
    Bytes bytes{};
    for (size_t at = 0; at < kLongestInstruction; ++at) bytes[at] = byte_at(address + at);
    return bytes;
  }

 private:
  const ReadableCode& code_;
  std::array<uintptr_t, 8> readable_{};
};

// Of a ModRM operand, which is the same in every instruction.
size_t operand_length(const uint8_t* operand) {
  const std::array<uint8_t, 8> load{0x8b, operand[0], operand[1]};
  return decode_instruction(load.data()).value_or(Instruction{}).length - 1;
}

// Of the vector, floating-point and string instructions, which begin no function and so are not otherwise decoded.
// None of them changes the frame. 0 for anything else.
size_t length_of_rare(const Bytes& bytes) {
  size_t at = 0;
  while (at < 5 && (is_any_of(bytes[at], {0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3}) || bytes[at] >> 4 == 4)) ++at;
  const uint8_t first = bytes[at++];
  if ((first >= 0xa4 && first <= 0xaf) || is_any_of(first, {0x9b, 0x9e, 0x9f, 0xf5, 0xf8, 0xf9, 0xfc, 0xfd})) return at;
  if (first >> 3 == 0xd8 >> 3 || first == 0xfe) return at + operand_length(&bytes[at]);

  unsigned map = 1;  // Of opcodes: those after 0f, 0f 38 or 0f 3a, or after a VEX or EVEX prefix that stands for these.
  if (first == 0xc4 || first == 0x62) map = bytes[at] & 7;
  if (first == 0x0f && is_any_of(bytes[at], {0x38, 0x3a})) map = bytes[at++] == 0x38 ? 2 : 3;
  if (!is_any_of(first, {0x0f, 0xc5, 0xc4, 0x62})) return 0;
  at += first == 0x0f ? 0 : first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3;
  const uint8_t opcode = bytes[at++];
  if (map == 1 && is_any_of(opcode, {0x0b, 0xa0, 0xa1, 0xa8, 0xa9, 0xb9, 0xff})) return 0;
  if (map == 1 && (is_any_of(opcode, {0x05, 0x31, 0x77, 0xa2}) || opcode >> 3 == 0xc8 >> 3)) return at;
  const bool has_byte =
      map == 3 || (map == 1 && is_any_of(opcode, {0x70, 0x71, 0x72, 0x73, 0xa4, 0xac, 0xba, 0xc2, 0xc4, 0xc5, 0xc6}));
  return at + operand_length(&bytes[at]) + (has_byte ? 1 : 0);
}

// What an instruction does to the two registers that locate a frame.
struct StackEffect {
  enum class Kind : uint8_t {
    none,
    moves_sp,    // By `amount`.
    sp_from_bp,  // As an epilogue does.
    spoils_sp,
    unaligns_sp,  // GCC's way out of a frame that it has realigned.
    pushes_bp,
    pops_bp,
    loads_bp,    // From sp + `amount`.
    bp_from_sp,  // As a prologue does.
    spoils_bp,
  };
  Kind kind = Kind::none;
  int32_t amount = 0;
};

int32_t signed_at(const Bytes& bytes, size_t at, bool is_byte) {
  int32_t word = 0;
  std::memcpy(&word, &bytes[at], sizeof word);
  return is_byte ? (bytes[at] ^ 0x80) - 0x80 : word;
}

StackEffect spoils(unsigned number) {
  return {number == kSp   ? StackEffect::Kind::spoils_sp
          : number == kBp ? StackEffect::Kind::spoils_bp
                          : StackEffect::Kind::none};
}

// A ModRM byte and what follows it.
struct Operands {
  Operands(const Instruction& instruction, const Bytes& bytes) {
    size_t at = instruction.modrm_at;
    const unsigned modrm = bytes[at++];
    const unsigned mode = modrm >> 6;
    const unsigned other = (modrm & 7) | (instruction.rex & 1) << 3;
    first = (modrm >> 3 & 7) | (instruction.rex & 4) << 1;
    (mode == 3 ? second : base) = other;
    const bool is_indexed = mode != 3 && (modrm & 7) == kSp && (bytes[at++] != 0x24 || (instruction.rex & 2) != 0);
    if (is_indexed || instruction.data_distance_at != 0) base = kNoRegister;
    if (mode == 1 || mode == 2) offset = signed_at(bytes, at, mode == 1);
  }

  [[nodiscard]] bool is_below_bp() const { return base == kBp && offset < 0; }

  unsigned first, second = kNoRegister;
  unsigned base = kNoRegister;  // If the second is in memory, at a register plus `offset`.
  int32_t offset = 0;
};

StackEffect effect_of_move(unsigned to, unsigned from) {
  if (to == kSp && from == kBp) return {StackEffect::Kind::sp_from_bp};
  return to == kBp && from == kSp ? StackEffect{StackEffect::Kind::bp_from_sp} : spoils(to);
}

StackEffect effect_of_operands(const Instruction& instruction, const Bytes& bytes) {
  const Operands operands(instruction, bytes);
  const unsigned opcode = instruction.opcode;
  const unsigned member = operands.first & 7;
  if (opcode == 0xff) return member == 6 ? StackEffect{StackEffect::Kind::moves_sp, -kWord} : StackEffect{};
  if (opcode == 0x81 || opcode == 0x83) {
    constexpr unsigned kAdd = 0, kSubtract = 5, kCompare = 7;
    if (member == kCompare) return {};
    if (operands.second != kSp || (member != kAdd && member != kSubtract)) return spoils(operands.second);
    const int32_t amount = std::max(signed_at(bytes, instruction.modrm_at + 1, opcode == 0x83), -INT32_MAX);
    return {StackEffect::Kind::moves_sp, member == kAdd ? amount : -amount};
  }
  if (opcode == 0x89) return effect_of_move(operands.second, operands.first);
  if (opcode == 0x8b && operands.first == kBp && operands.base == kSp)
    return {StackEffect::Kind::loads_bp, operands.offset};
  if (opcode == 0x8b) return effect_of_move(operands.first, operands.second);
  if (opcode == 0x8d && operands.first == kSp) {
    if (operands.base == kSp) return {StackEffect::Kind::moves_sp, operands.offset};
    if (operands.base != kBp && operands.base != kNoRegister && operands.offset < 0)
      return {StackEffect::Kind::unaligns_sp};
    return effect_of_move(kSp, operands.base);
  }
  if (is_any_of(opcode, {0x01, 0x09, 0x21, 0x29, 0x31, 0x87, 0xc7})) return spoils(operands.second);
  return is_any_of(opcode, {0x03, 0x0b, 0x23, 0x2b, 0x33, 0x63, 0x8d}) ? spoils(operands.first) : StackEffect{};
}

StackEffect effect_of(const Instruction& instruction, const Bytes& bytes) {
  if (instruction.modrm_at != 0) return effect_of_operands(instruction, bytes);
  const unsigned opcode = instruction.opcode;
  const unsigned number = (opcode & 7) | (instruction.rex & 1) << 3;
  if (opcode >> 3 == 0x50 >> 3)
    return {number == kBp ? StackEffect::Kind::pushes_bp : StackEffect::Kind::moves_sp, -kWord};
  if (opcode >> 3 == 0x58 >> 3 && number != kSp)
    return {number == kBp ? StackEffect::Kind::pops_bp : StackEffect::Kind::moves_sp, kWord};
  if (opcode == 0x68 || opcode == 0x6a) return {StackEffect::Kind::moves_sp, -kWord};
  return opcode >> 3 == 0x58 >> 3 || opcode >> 3 == 0xb8 >> 3 ? spoils(number) : StackEffect{};
}

struct Decoded {
  Instruction instruction;
  StackEffect effect;
  bool uses_local_by_bp = false;
};

std::optional<Decoded> decode(const Bytes& bytes) {
  Instruction other{};
  other.length = 1;
  if (bytes[0] == kLeave) return Decoded{other, {StackEffect::Kind::sp_from_bp}};
  if (bytes[0] == kTrap) return std::nullopt;
  if (const auto usual = decode_instruction(bytes.data())) {
    const bool has_operand = usual->modrm_at != 0 && usual->flow != Flow::padding;
    return Decoded{*usual, effect_of(*usual, bytes), has_operand && Operands(*usual, bytes).is_below_bp()};
  }
  other.length = length_of_rare(bytes);
  return other.length != 0 ? std::optional(Decoded{other, {}}) : std::nullopt;
}

// One way through a function, and what it has done to the frame so far.
struct Path {
  uintptr_t at;
  int32_t sp = 0;        // From where it was at the start.
  int32_t bp_slot = -1;  // Where bp was restored from, likewise.
  bool is_sp_known = true, is_bp_intact = true;

  void apply(StackEffect effect) {
    const bool moves_sp = effect.kind == StackEffect::Kind::moves_sp || effect.kind == StackEffect::Kind::pushes_bp ||
                          effect.kind == StackEffect::Kind::pops_bp;
    const int64_t next = int64_t{sp} + effect.amount;
    is_sp_known &= next > -kLargestFrame && next < kLargestFrame;
    if (effect.kind == StackEffect::Kind::pops_bp) bp_slot = sp;
    if (effect.kind == StackEffect::Kind::loads_bp && is_sp_known) bp_slot = static_cast<int32_t>(next);
    if (moves_sp && is_sp_known) sp = static_cast<int32_t>(next);
    is_sp_known &= effect.kind < StackEffect::Kind::sp_from_bp || effect.kind > StackEffect::Kind::unaligns_sp;
    is_bp_intact &= effect.kind < StackEffect::Kind::pops_bp;
  }
};

// Follows branches and jumps from `start`, passing over calls, until `is_goal(path, decoded)` holds before some
// instruction. Returns whether it did.
template <class IsGoal>
bool walk(CodeReader& reader, uintptr_t start, IsGoal is_goal) {
  constexpr int kMostInstructions = 4000;
  std::array<Path, 512> paths;  // Each starts at a different target.
  size_t count = 0;
  const auto add = [&](const Path& path) {
    const bool is_new = std::none_of(paths.data(), paths.data() + count, [&](auto& it) { return it.at == path.at; });
    if (is_new && count < paths.size()) paths[count++] = path;
  };
  add({start});
  int budget = kMostInstructions;
  for (size_t index = 0; index < count; ++index) {
    for (Path path = paths[index]; budget-- > 0;) {
      const std::optional<Decoded> next = decode(reader.bytes_at(path.at));
      if (is_goal(path, next.value_or(Decoded{}))) return true;
      if (!next) break;
      const Instruction& instruction = next->instruction;
      path.apply(next->effect);
      path.at += instruction.length;
      Path taken = path;
      taken.at += instruction.distance;
      // What follows a call is often the target of a branch too, and then need not be walked twice.
      if (instruction.flow == Flow::branch || instruction.flow == Flow::jump) add(taken);
      if (instruction.flow == Flow::call) add(path);
      if (!instruction.goes_on() || instruction.flow == Flow::call) break;
    }
  }
  return false;
}

// After a call that never returns, the walk runs on into another function. That one takes off the stack only what it
// has put there, and restores sp only from a bp that it has set, so it gives no evidence.
std::optional<FrameGuess> guess_from_epilogue(CodeReader& reader, uintptr_t pc, uintptr_t& epilogue) {
  std::optional<FrameGuess> guess;
  walk(reader, pc, [&](const Path& path, const Decoded& next) {
    if (next.effect.kind == StackEffect::Kind::sp_from_bp && path.is_bp_intact) guess = kByFramePointer;
    // Between its calls a function keeps the stack aligned to two words, so any other jump is a tail call.
    const bool leaves = next.instruction.opcode == kReturn || (!next.instruction.goes_on() && path.sp % 16 == kWord);
    if (leaves && path.is_sp_known && path.sp > 0 && path.sp % kWord == 0) {
      const int32_t base = path.sp + kWord;
      guess = {false, base, -kWord, path.bp_slot >= 0 && path.bp_slot < path.sp ? path.bp_slot - base : 0};
    }
    if (guess) epilogue = path.at;
    return guess.has_value();
  });
  return guess;
}

// Such a frame has a copy of its return address beside bp, and nothing tells how far away the caller's frame is.
bool is_realigned(CodeReader& reader, uintptr_t epilogue) {
  for (int count = 0; count < 16; ++count) {
    const std::optional<Decoded> next = decode(reader.bytes_at(epilogue));
    if (!next || !next->instruction.goes_on()) break;
    if (next->effect.kind == StackEffect::Kind::unaligns_sp) return true;
    epilogue += next->instruction.length;
  }
  return false;
}

// The end of `push rbp; mov rbp, rsp`, between which a compiler may have put other work. 0 if it is not there.
uintptr_t end_of_prologue(CodeReader& reader, uintptr_t at) {
  if (reader.byte_at(at++) != kPushBp) return 0;
  for (int count = 0; count < 12; ++count) {
    const std::optional<Decoded> next = decode(reader.bytes_at(at));
    if (!next || next->instruction.flow != Flow::onward) return 0;
    at += next->instruction.length;
    if (next->effect.kind != StackEffect::Kind::none)
      return next->effect.kind == StackEffect::Kind::bp_from_sp ? at : 0;
  }
  return 0;
}

// For a function that never returns, or only through a table of jumps.
bool has_set_frame_pointer(CodeReader& reader, uintptr_t pc, uintptr_t lowest_start) {
  constexpr uintptr_t kLongestFunction = 16 << 10;
  for (uintptr_t at = pc - 1; at >= lowest_start && pc - at < kLongestFunction && at != 0; --at) {
    if (const uintptr_t body = end_of_prologue(reader, at)) {
      return walk(reader, body, [pc](const Path& path, const Decoded&) { return path.at == pc && path.is_bp_intact; });
    }
  }
  return false;
}

}  // namespace

bool follows_call(const ReadableCode& code, uintptr_t pc) {
  constexpr uintptr_t kShortestCall = 2, kLongestCall = 7;  // Without prefixes.
  CodeReader reader(code);
  for (uintptr_t length = kShortestCall; length <= kLongestCall; ++length) {
    Bytes bytes{};
    for (size_t at = 0; at < length; ++at) bytes[at] = reader.byte_at(pc - length + at);
    const std::optional<Instruction> instruction = decode_instruction(bytes.data());
    if (instruction && instruction->flow == Flow::call && instruction->length == length) return true;
  }
  return false;
}

std::optional<FrameGuess> guess_frame(const ReadableCode& code, uintptr_t pc, uintptr_t lowest_start) {
  if (!follows_call(code, pc)) return std::nullopt;
  CodeReader reader(code);
  uintptr_t epilogue = 0;
  if (const std::optional<FrameGuess> guess = guess_from_epilogue(reader, pc, epilogue))
    return is_realigned(reader, epilogue) ? std::nullopt : guess;
  // A loop that was compiled while it ran has neither a prologue nor an epilogue.
  const auto uses_local = [](const Path& path, const Decoded& next) {
    return next.uses_local_by_bp && path.is_bp_intact;
  };
  const bool has_frame_pointer = walk(reader, pc, uses_local) || has_set_frame_pointer(reader, pc, lowest_start);
  return has_frame_pointer ? std::optional(kByFramePointer) : std::nullopt;
}

}  // namespace heapmon
