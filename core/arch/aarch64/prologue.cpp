#include "core/arch/aarch64/prologue.h"

#include <cstring>

namespace heapmon::aarch64 {
namespace {

constexpr uint32_t kNop = 0xd503201f;
constexpr uint32_t kScratch = 16, kLink = 30, kZero = 31;

// How many bits, from bit 5 on, hold the distance of b.cond, cbz, cbnz, tbz or tbnz. 0 for other instructions.
unsigned distance_bits(uint32_t instruction) {
  if (instruction >> 24 == 0x54 || (instruction & 0x7e000000) == 0x34000000) return 19;
  return (instruction & 0x7e000000) == 0x36000000 ? 14 : 0;
}

}  // namespace

std::optional<uintptr_t> target_of_jump_or_call(uint32_t instruction, uintptr_t address) {
  if ((instruction & 0x7c000000) != 0x14000000) return std::nullopt;
  return address + field(instruction, 0, 26) * kInstructionBytes;
}

std::optional<uintptr_t> target_of_condition(uint32_t instruction, uintptr_t address) {
  const unsigned bits = distance_bits(instruction);
  if (bits == 0) return std::nullopt;
  return address + field(instruction, 5, bits) * kInstructionBytes;
}

std::optional<uint32_t> undo_of_landing(uint32_t instruction) {
  if ((instruction & 0xffffff3f) == 0xd503241f) return kNop;                // bti
  if ((instruction & 0xffffffbf) == 0xd503233f) return instruction | 0x80;  // paciasp or pacibsp; autiasp or autibsp
  return std::nullopt;
}

std::optional<uint32_t> jump_to(uintptr_t target, uintptr_t address) {
  if (target - address + kJumpReach >= 2 * kJumpReach) return std::nullopt;
  return 0x14000000 | ((target - address) / kInstructionBytes & 0x03ffffff);
}

bool Code::add_jump(uintptr_t target) {
  const std::optional<uint32_t> jump = jump_to(target, end());
  if (jump) add(*jump);
  return jump.has_value();
}

void Code::add_constant(uint32_t number, uint64_t value) {
  for (uint32_t part = 0; part < 4; ++part, value >>= 16) {
    add((part == 0 ? 0xd2800000 : 0xf2800000) | part << 21 | (value & 0xffff) << 5 | number);  // movz, movk
  }
}

void Code::add_far_jump(uintptr_t target) {
  add_constant(kScratch, target);
  add(0xd61f0000 | kScratch << 5);  // br
}

bool Code::add_moved(uint32_t instruction, uintptr_t address) {
  const uintptr_t next = address + kInstructionBytes;
  const uint32_t written = instruction & 31;
  if (const auto target = target_of_jump_or_call(instruction, address)) {
    // A moved call returns to the original function, which unwinders know.
    if (is_call(instruction)) add_constant(kLink, next);
    return add_jump(*target);
  }
  if (const auto target = target_of_condition(instruction, address)) {
    // If it is taken, it skips one jump and takes the other.
    add((instruction & ~(((1U << distance_bits(instruction)) - 1) << 5)) | 2 << 5);
    return add_jump(next) && add_jump(*target);
  }
  if ((instruction & 0x1f000000) == 0x10000000) {  // adr, adrp
    const int64_t distance = field(instruction, 5, 19) * 4 + (instruction >> 29 & 3);
    add_constant(written, instruction >> 31 == 0 ? address + distance : (address / 4096 + distance) * 4096);
  } else if ((instruction & 0x3b000000) == 0x18000000) {  // A load from beside the code.
    // The same through a register: ldr of 32 and of 64 bits, and ldrsw. The fourth kind only prefetches.
    constexpr std::array<uint32_t, 3> kLoads{0xb9400000, 0xf9400000, 0xb9800000};
    if ((instruction & 0x04000000) != 0) return false;
    if (const uint32_t kind = instruction >> 30; kind < kLoads.size() && written != kZero) {
      add_constant(written, address + field(instruction, 5, 19) * kInstructionBytes);
      add(kLoads[kind] | written << 5 | written);
    }
  } else {
    // A debugger's breakpoint is not to be moved, and blr would return to code without unwind data.
    if ((instruction & 0xffe0001f) == 0xd4200000 || (instruction & 0xfefff000) == 0xd63f0000) return false;
    add(instruction);
  }
  return add_jump(next);
}

uintptr_t forwarded_to(const uint8_t* function) {
  constexpr size_t kMostInstructions = 12;
  for (const uint8_t* at = function; at < function + kMostInstructions * kInstructionBytes; at += kInstructionBytes) {
    uint32_t instruction = 0;
    std::memcpy(&instruction, at, sizeof instruction);
    if (const auto target = target_of_jump_or_call(instruction, reinterpret_cast<uintptr_t>(at))) return *target;
    const bool is_hint = (instruction & 0xfffff01f) == 0xd503201f;
    const bool moves_stack = (instruction & 0xff8003ff) == 0xd10003ff || (instruction & 0xff8003ff) == 0x910003fd;
    const bool has_stack_operand = (instruction >> 5 & 31) == 31;
    const bool stores = (instruction & 0xfe400000) == 0xa8000000 || (instruction & 0xfec00000) == 0xf8000000;
    // Unoptimised code stores its argument and loads it again.
    const bool reloads = (instruction & 0xffc0001f) == 0xf9400000;
    const bool keeps_argument = (instruction & 0xffffffe0) == 0xaa0003e0 && (instruction & 31) >= 19;
    if (!is_hint && !moves_stack && !keeps_argument && !(has_stack_operand && (stores || reloads))) break;
  }
  return 0;
}

}  // namespace heapmon::aarch64
