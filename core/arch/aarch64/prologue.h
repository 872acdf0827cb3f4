// To hook a function in place, one of its first instructions must make way for a jump and then run somewhere else.
// Every instruction of AArch64 is one word, and only a few depend on their own address. This moves any of them but a
// load into a vector register. It knows nothing of the processor that it runs on, and allocates nothing.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace heapmon::aarch64 {

inline constexpr uintptr_t kInstructionBytes = 4;
inline constexpr uintptr_t kJumpReach = uintptr_t{128} << 20;

// The signed number in `bits` bits from bit `lowest` on.
constexpr int64_t field(uint32_t instruction, unsigned lowest, unsigned bits) {
  return static_cast<int32_t>(instruction << (32 - lowest - bits)) >> (32 - bits);
}

// Where a `b` or a `bl` at that address leads.
std::optional<uintptr_t> target_of_jump_or_call(uint32_t instruction, uintptr_t address);
// The same for a conditional branch.
std::optional<uintptr_t> target_of_condition(uint32_t instruction, uintptr_t address);
constexpr bool is_call(uint32_t instruction) { return instruction >> 26 == 0x25; }

// With branch target identification, a call through a pointer must land on `bti` or on an instruction that signs the
// return address, so such a first instruction has to stay. Returns the one that takes back what it has done.
std::optional<uint32_t> undo_of_landing(uint32_t instruction);

// Nothing if the target is out of reach.
std::optional<uint32_t> jump_to(uintptr_t target, uintptr_t address);

// Instructions, for the place where they will run.
class Code {
 public:
  static constexpr size_t kMostWords = 16;

  explicit Code(uintptr_t place) : place_(place) {}

  void add(uint32_t instruction) { words_[size_++] = instruction; }
  // It overwrites x16, as the linker's own stubs do.
  void add_far_jump(uintptr_t target);
  // Does what the instruction does at `address`, and goes on after it there. False if it cannot.
  bool add_moved(uint32_t instruction, uintptr_t address);

  [[nodiscard]] uintptr_t end() const { return place_ + size_ * kInstructionBytes; }
  [[nodiscard]] std::span<const uint32_t> words() const { return std::span(words_).first(size_); }

 private:
  bool add_jump(uintptr_t target);
  void add_constant(uint32_t number, uint64_t value);

  uintptr_t place_;
  std::array<uint32_t, kMostWords> words_{};
  size_t size_ = 0;
};

// For a function that begins by calling another with nothing but one argument, or by jumping to it: where that leads.
// Otherwise 0.
uintptr_t forwarded_to(const uint8_t* function);

}  // namespace heapmon::aarch64
