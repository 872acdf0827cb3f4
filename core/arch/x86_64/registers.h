// What the unwinder knows about the processor.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace heapmon {

// By DWARF number.
inline constexpr size_t kFramePointer = 6, kStackPointer = 7, kProgramCounter = 16, kRegisters = 17;
inline constexpr size_t kReturnAddress = kProgramCounter;  // The column in which unwind data describes it.
using Registers = std::array<uintptr_t, kRegisters>;
inline constexpr std::array<unsigned, 8> kPreservedRegisters{3, 6, 7, 12, 13, 14, 15, 16};  // By a call.
inline constexpr std::array<unsigned, 6> kSystemCallArguments{5, 4, 1, 10, 8, 9};

inline constexpr uintptr_t kRedZoneBytes = 128;  // A leaf function keeps data this far below the stack pointer.

// A call leaves its return address this far from the caller's stack pointer.
inline constexpr ptrdiff_t kReturnAddressOffset = -8;
inline constexpr bool kHasLinkRegister = false;

constexpr uintptr_t without_signature(uintptr_t return_address) { return return_address; }

// Where a frame has its base, and from there its return address and its caller's bp. See core/unwind/rule.h.
struct FrameLayout {
  int32_t offset;
  int8_t bp_slot;

  // `bp` is 0 if it is not saved. Nothing if the numbers do not fit.
  static constexpr std::optional<FrameLayout> of(int32_t base, int32_t return_address, int32_t bp) {
    if (return_address != kReturnAddressOffset || bp % 8 != 0 || bp > 0 || bp < INT8_MIN * 8) return std::nullopt;
    return FrameLayout{base, static_cast<int8_t>(bp / 8)};
  }
  [[nodiscard]] int64_t base() const { return offset; }
  [[nodiscard]] static int64_t return_address() { return kReturnAddressOffset; }
  [[nodiscard]] int64_t bp() const { return bp_slot * int64_t{8}; }
};

// Where a signal's frame has the interrupted pc and bp, from where it has the stack pointer.
inline constexpr int32_t kInterruptedPcOffset = 8, kInterruptedBpOffset = -40;
inline constexpr int32_t kInterruptedLinkOffset = 0;  // There is none.
// Where it has its ucontext_t, from the stack pointer with which the handler returns.
inline constexpr int32_t kSignalContextOffset = 0;

// The code that a handler returns to is libc's and has unwind data, so heapmon need not know it.
inline constexpr bool kIsSignalReturnDescribed = true;
constexpr bool is_signal_return(uint32_t /*instruction*/, uint32_t /*next*/) { return false; }
constexpr int32_t place_in_signal_frame(size_t /*number*/) { return 0; }

inline Registers registers_in(const ucontext_t& context) {
  Registers registers{};
  for (size_t number = 0;
       const int slot : {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
                         REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP}) {
    registers[number++] = static_cast<uintptr_t>(context.uc_mcontext.gregs[slot]);
  }
  return registers;
}

// A hook's caller, as it will be when the hook returns.
struct Caller {
  const uintptr_t* sp;
  uintptr_t bp;

  [[nodiscard]] uintptr_t pc() const { return sp[-1]; }
};

// A hook's return address, while another stands in its place. See preload/hooks/jumps.cpp.
struct DivertedReturn {
  uintptr_t* place;
  uintptr_t true_address, replacement;

  // Runs `work(caller)` as if it had not been replaced.
  template <class Work>
  [[nodiscard]] auto undone(Caller caller, Work work) const {
    const uintptr_t found = std::exchange(*place, true_address);
    const auto result = work(caller);
    *place = found;
    return result;
  }
};

// Must be inlined into the function that the program called.
[[gnu::always_inline]] inline Caller this_caller() {
  const auto* frame = static_cast<const uintptr_t*>(__builtin_frame_address(0));
  return {frame + 2, frame[0]};
}

// The registers that a call preserves, at this point of the function that it is inlined into.
[[gnu::always_inline]] inline void capture_registers(Registers& registers) {
  asm volatile(
      "mov %%rbx, 24(%0)\n"
      "mov %%rbp, 48(%0)\n"
      "mov %%rsp, 56(%0)\n"
      "mov %%r12, 96(%0)\n"
      "mov %%r13, 104(%0)\n"
      "mov %%r14, 112(%0)\n"
      "mov %%r15, 120(%0)\n"
      "lea 0(%%rip), %%rax\n"
      "mov %%rax, 128(%0)"
      :
      : "r"(registers.data())
      : "rax", "memory");
}

}  // namespace heapmon
