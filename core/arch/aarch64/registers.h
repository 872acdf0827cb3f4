// What the unwinder knows about AArch64.
//
// A call leaves its return address in the *link register*, x30. A function that makes calls saves it anywhere in its
// frame, and may first *sign* it, which puts a code into its upper bits. `bp` is the frame pointer, x29.
#pragma once

#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace heapmon {

// By DWARF number.
inline constexpr size_t kFramePointer = 29, kStackPointer = 31, kProgramCounter = 32, kRegisters = 33;
inline constexpr size_t kReturnAddress = 30;  // The column in which unwind data describes it.
using Registers = std::array<uintptr_t, kRegisters>;
inline constexpr std::array<unsigned, 13> kPreservedRegisters{19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 31, 32};
inline constexpr std::array<unsigned, 6> kSystemCallArguments{0, 1, 2, 3, 4, 5};

inline constexpr uintptr_t kRedZoneBytes = 0;  // No function keeps data below the stack pointer.

inline constexpr bool kHasLinkRegister = true;

// The instruction is xpaclri, which a processor without pointer authentication passes over.
[[gnu::always_inline]] inline uintptr_t without_signature(uintptr_t return_address) {
  register uintptr_t link asm("x30") = return_address;
  asm("hint #7" : "+r"(link));
  return link;
}

// Where a frame has its base, and from there its return address and its caller's bp. See core/unwind/rule.h.
// `offset` has the first two, in words. `bp_slot` counts from the return address, as both may lie far from the base.
struct FrameLayout {
  int32_t offset;
  int8_t bp_slot;

  // `return_address` and `bp` are 0 if they are not saved. Nothing if the numbers do not fit.
  static constexpr std::optional<FrameLayout> of(int32_t base, int32_t return_address, int32_t bp) {
    constexpr int32_t kMost = UINT16_MAX * 8;
    const int64_t slot = bp != 0 ? (int64_t{bp} - return_address) / 8 : 0;
    if ((base | return_address | bp) % 8 != 0 || base < 0 || base > kMost || return_address > 0 ||
        return_address < -kMost || slot != static_cast<int8_t>(slot) || (bp != 0 && slot == 0)) {
      return std::nullopt;
    }
    return FrameLayout{-return_address / 8 << 16 | base / 8, static_cast<int8_t>(slot)};
  }
  [[nodiscard]] int64_t base() const { return static_cast<uint16_t>(offset) * int64_t{8}; }
  [[nodiscard]] int64_t return_address() const { return (static_cast<uint32_t>(offset) >> 16) * int64_t{-8}; }
  [[nodiscard]] int64_t bp() const { return return_address() + bp_slot * int64_t{8}; }
};

// Where a signal's frame has the interrupted pc, bp and link register, from where it has the stack pointer.
inline constexpr int32_t kInterruptedPcOffset = 8, kInterruptedBpOffset = -16, kInterruptedLinkOffset = -8;
// Where it has its ucontext_t, from the stack pointer with which the handler returns.
inline constexpr int32_t kSignalContextOffset = sizeof(siginfo_t);

inline constexpr uint32_t kSystemCallInstruction = 0xd4000001;  // svc #0

// A handler returns to the vDSO, which has no unwind data for that. Unwinders know it by its two instructions.
inline constexpr bool kIsSignalReturnDescribed = false;
constexpr bool is_signal_return(uint32_t instruction, uint32_t next) {
  return instruction == 0xd2801168 && next == kSystemCallInstruction;  // mov x8, #SYS_rt_sigreturn
}
// Of a register, from that stack pointer. They are saved in the order of their numbers.
constexpr int32_t place_in_signal_frame(size_t number) {
  return static_cast<int32_t>(kSignalContextOffset + offsetof(ucontext_t, uc_mcontext.regs) + number * 8);
}

inline Registers registers_in(const ucontext_t& context) {
  Registers registers{};
  for (size_t number = 0; number < kStackPointer; ++number) registers[number] = context.uc_mcontext.regs[number];
  registers[kStackPointer] = context.uc_mcontext.sp;
  registers[kProgramCounter] = context.uc_mcontext.pc;
  return registers;
}

// A hook's caller, as it will be when the hook returns.
struct Caller {
  const uintptr_t* sp;
  uintptr_t bp;
  uintptr_t return_address;

  [[nodiscard]] uintptr_t pc() const { return return_address; }
};

// A hook's return address, while another stands in its place. See preload/hooks/jumps.cpp.
struct DivertedReturn {
  uintptr_t* place;  // It may have been in a signal's frame, which is gone.
  uintptr_t true_address, replacement;

  // Runs `work(caller)` as if it had not been replaced.
  template <class Work>
  [[nodiscard]] auto undone(Caller caller, Work work) const {
    if (caller.return_address == replacement) caller.return_address = true_address;
    return work(caller);
  }
};

// Must be inlined into the function that the program called.
[[gnu::always_inline]] inline Caller this_caller() {
  using Word [[gnu::may_alias]] = uintptr_t;  // Or the loads might come before the stores that make the record.
  const auto* record = static_cast<const Word*>(__builtin_frame_address(0));
  // The library does not sign its return addresses.
  return {static_cast<const uintptr_t*>(__builtin_dwarf_cfa()), record[0], record[1]};
}

// The registers that a call preserves, at this point of the function that it is inlined into. Overwriting the link
// register makes that function save it first.
[[gnu::always_inline]] inline void capture_registers(Registers& registers) {
  asm volatile(
      "stp x19, x20, [%0, #152]\n"
      "stp x21, x22, [%0, #168]\n"
      "stp x23, x24, [%0, #184]\n"
      "stp x25, x26, [%0, #200]\n"
      "stp x27, x28, [%0, #216]\n"
      "str x29, [%0, #232]\n"
      "mov x30, sp\n"
      "str x30, [%0, #248]\n"
      "adr x30, .\n"
      "str x30, [%0, #256]"
      :
      : "r"(registers.data())
      : "x30", "memory");
}

}  // namespace heapmon
