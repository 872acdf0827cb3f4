// A function's way out tells all: it loads its return address and its caller's x29, gives back its stack, and returns.
#include "core/arch/frame_guess.h"

#include <algorithm>
#include <array>

#include "core/arch/aarch64/prologue.h"

namespace heapmon {
namespace {

using aarch64::field;
using aarch64::kInstructionBytes;

constexpr uint32_t kBp = 29, kLink = 30, kSp = 31;
constexpr int64_t kLargestFrame = 1 << 24;

class CodeReader {
 public:
  explicit CodeReader(const ReadableCode& code) : code_(code) {}

  // What cannot be read looks like a trap.
  uint32_t at(uintptr_t address) {
    const uintptr_t page = address / 4096 * 4096;
    if (address < code_.start || address >= code_.end || address % kInstructionBytes != 0 || page == 0) return 0;
    if (page != readable_ && !code_.is_readable(page)) return 0;
    readable_ = page;
    return *reinterpret_cast<const uint32_t*>(address);
  }

 private:
  const ReadableCode& code_;
  uintptr_t readable_ = 0;
};

bool is_any_call(uint32_t instruction) {
  return aarch64::is_call(instruction) || (instruction & 0xfefff000) == 0xd63f0000;
}
// ret and br, with or without a check of the signature.
bool leaves(uint32_t instruction) { return (instruction & 0xfebff000) == 0xd61f0000; }
bool is_trap(uint32_t instruction) { return instruction >> 16 == 0 || (instruction & 0xffe0001f) == 0xd4200000; }

// An address, by what the stack pointer or the frame pointer was at the start.
struct Address {
  enum class From : uint8_t { unknown, sp, bp };
  From from = From::unknown;
  int32_t offset = 0;

  [[nodiscard]] Address plus(int64_t amount) const {
    const int64_t sum = offset + amount;
    return sum > -kLargestFrame && sum < kLargestFrame ? Address{from, static_cast<int32_t>(sum)} : Address{};
  }
};

// A load or a store at a register plus a constant.
struct Access {
  bool is_load, moves_words;  // Of general registers.
  std::array<uint32_t, 2> registers;
  int64_t offset, change;  // Of the address, and of the base register.
};

std::optional<Access> access_of(uint32_t instruction) {
  const bool is_vector = (instruction >> 26 & 1) != 0;
  Access access{(instruction >> 22 & 1) != 0, false, {instruction & 31, kSp}, 0, 0};
  unsigned mode = 0;  // 1 changes the base afterwards, and 3 before.
  if ((instruction & 0x3a000000) == 0x28000000) {
    access.moves_words = instruction >> 30 == 2 && !is_vector;
    access.registers[1] = instruction >> 10 & 31;
    access.offset = field(instruction, 15, 7) * (4 << (is_vector ? instruction >> 30 : instruction >> 31));
    mode = instruction >> 23 & 3;
  } else if ((instruction & 0x3b000000) == 0x39000000 || (instruction & 0x3b200000) == 0x38000000) {
    access.moves_words = instruction >> 30 == 3 && !is_vector;
    const bool is_scaled = (instruction >> 24 & 1) != 0;
    access.offset = is_scaled ? (instruction >> 10 & 0xfff) * int64_t{8} : field(instruction, 12, 9);
    mode = is_scaled ? 0 : instruction >> 10 & 3;
  } else {
    return std::nullopt;
  }
  if (mode % 2 == 1) access.change = access.offset;
  if (mode == 1) access.offset = 0;
  return access;
}

// One way through a function, and what it has done to the frame so far.
struct Path {
  uintptr_t at;
  Address sp{Address::From::sp}, bp{Address::From::bp};
  Address link_slot{}, bp_slot{};  // Where they were loaded from.
  bool is_link_intact = false;     // The return address is still in its register, as only a signal can find it.
  bool has_saved = false;          // That and x29, on this path.
  uint32_t last_constant = 0;      // The instruction that made it: a large frame's size comes from a register.

  [[nodiscard]] Address value_of(uint32_t number) const { return number == kSp ? sp : number == kBp ? bp : Address{}; }

  // False if it saves another return address. The walk has then run on into the next function, from a call that never
  // returns.
  bool apply(const Access& access, uint32_t base) {
    Address slot = value_of(base).plus(access.offset);
    for (const uint32_t number : access.registers) {
      if (access.moves_words && number == kLink && !access.is_load) {
        if (!is_link_intact) return false;
        has_saved = true;
      }
      if (access.moves_words && number == kLink && access.is_load) link_slot = slot, is_link_intact = has_saved;
      if (access.moves_words && number == kBp && access.is_load) bp_slot = slot, bp = {};
      slot = slot.plus(8);
    }
    if (base == kSp) sp = sp.plus(access.change);
    return true;
  }

  bool apply(uint32_t instruction) {
    const uint32_t written = instruction & 31, source = instruction >> 5 & 31;
    if (const std::optional<Access> access = access_of(instruction)) return apply(*access, source);
    const int64_t sign = (instruction >> 30 & 1) != 0 ? -1 : 1;
    const auto shifted = [](uint32_t number, uint32_t bits) { return int64_t{number} << bits; };
    if (is_any_call(instruction)) {
      link_slot = {};
      is_link_intact = false;
    } else if ((instruction & 0xbf800000) == 0x91000000 && written >= kBp && written != kLink) {  // add, sub
      const int64_t amount = shifted(instruction >> 10 & 0xfff, (instruction >> 22 & 1) * 12);
      (written == kSp ? sp : bp) = value_of(source).plus(sign * amount);
    } else if ((instruction & 0xbfe0001f) == 0x8b20001f) {  // The same with a register, into sp.
      const bool is_known = last_constant != 0 && (last_constant & 31) == (instruction >> 16 & 31);
      sp = is_known ? value_of(source).plus(sign * (last_constant >> 5 & 0xffff)) : Address{};
    } else if ((instruction & 0x1c000000) == 0x10000000 || (instruction & 0x0e000000) == 0x0a000000) {  // Arithmetic.
      if (written == kBp) bp = {};
      if (written == (last_constant & 31)) last_constant = 0;
      if ((instruction & 0xffe00000) == 0xd2800000) last_constant = instruction;  // movz
    }
    return true;
  }

  // If the function has given back its frame.
  [[nodiscard]] std::optional<FrameGuess> guess() const {
    const auto is_within = [&](Address slot) { return slot.from == sp.from && slot.offset < sp.offset; };
    if (is_link_intact && sp.from == Address::From::sp && sp.offset >= 0) return FrameGuess{false, sp.offset, 0, 0};
    if (sp.from == Address::From::unknown || !is_within(link_slot)) return std::nullopt;
    return FrameGuess{sp.from == Address::From::bp, sp.offset, link_slot.offset - sp.offset,
                      is_within(bp_slot) ? bp_slot.offset - sp.offset : 0};
  }
};

// Follows branches and jumps, passing over calls.
std::optional<FrameGuess> find_way_out(const ReadableCode& code, const Path& first) {
  CodeReader reader(code);
  std::array<Path, 128> paths;  // Each starts at a different target.
  size_t count = 0;
  const auto add = [&](Path path, uintptr_t start) {
    path.at = start;
    const bool is_new = std::none_of(paths.data(), paths.data() + count, [&](auto& it) { return it.at == start; });
    if (is_new && count < paths.size()) paths[count++] = path;
  };
  add(first, first.at);
  int budget = 4000;
  for (size_t index = 0; index < count; ++index) {
    for (Path path = paths[index]; budget-- > 0; path.at += kInstructionBytes) {
      const uint32_t instruction = reader.at(path.at);
      if (is_trap(instruction) || !path.apply(instruction)) break;
      if (const auto target = aarch64::target_of_condition(instruction, path.at)) add(path, *target);
      const auto jump =
          aarch64::is_call(instruction) ? std::nullopt : aarch64::target_of_jump_or_call(instruction, path.at);
      if (!jump && !leaves(instruction)) continue;
      if (const std::optional<FrameGuess> guess = path.guess()) return guess;
      if (jump) add(path, *jump);
      break;
    }
  }
  return std::nullopt;
}

}  // namespace

bool follows_call(const ReadableCode& code, uintptr_t pc) {
  return is_any_call(CodeReader(code).at(pc - kInstructionBytes));
}

std::optional<FrameGuess> guess_frame(const ReadableCode& code, uintptr_t pc, uintptr_t /*lowest_start*/) {
  return follows_call(code, pc) ? find_way_out(code, {.at = pc}) : std::nullopt;
}

std::optional<FrameGuess> guess_interrupted_frame(const ReadableCode& code, uintptr_t pc) {
  return find_way_out(code, {.at = pc, .is_link_intact = true});
}

}  // namespace heapmon
