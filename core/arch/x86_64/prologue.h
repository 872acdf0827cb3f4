// To hook a function in place, some of its first instructions must make way for a jump and then run somewhere else.
// This decodes the instructions with which compilers begin functions, and moves them. It refuses all others. A moved
// call returns to the original function, which unwinders know. It allocates nothing; any thread may call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace heapmon {

inline constexpr size_t kShortJumpBytes = 2, kJumpBytes = 5, kFarJumpBytes = 14, kLongestInstruction = 15;
inline constexpr uint8_t kShortJumpOpcode = 0xeb, kJumpOpcode = 0xe9;

struct Instruction {
  enum class Flow : uint8_t {
    onward,
    padding,  // A no-op or a trap, as between functions.
    branch,   // To `distance` bytes past its end, or onward.
    jump,     // To `distance` bytes past its end.
    call,
    leaves,  // A return, or an indirect jump.
  };

  size_t length;
  Flow flow;
  uint16_t opcode;  // With its escape byte, if it has one.
  uint8_t rex;
  bool is_narrow;
  // Where it has its ModRM byte, and the distance from its end to its operand; 0 for what it lacks.
  size_t modrm_at, data_distance_at;
  int32_t distance;

  [[nodiscard]] bool goes_on() const { return flow != Flow::jump && flow != Flow::leaves; }
};

inline constexpr uint8_t kCallOpcode = 0xe8;  // Other calls are not moved.

std::optional<Instruction> decode_instruction(const uint8_t* code);

// Writes code that does what the whole instructions in `code` do, and then goes on after them. Both run where they lie.
// False if there is too little room, or something is out of reach from there.
bool move_instructions(std::span<const uint8_t> code, std::span<uint8_t> place);

// Writes kFarJumpBytes that change no register.
void write_far_jump(uint8_t* place, uintptr_t target);

}  // namespace heapmon
