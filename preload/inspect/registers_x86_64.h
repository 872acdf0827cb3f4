// All that the leak scan must know about the processor.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>

namespace heapmon::inspect {

inline constexpr uintptr_t kRedZoneBytes = 128;  // A leaf function keeps data this far below the stack pointer.

// In glibc's thread descriptor.
inline constexpr uintptr_t kThreadVectorOffset = 8;  // The pointer to its table of thread-local blocks.
inline constexpr uintptr_t kThreadIdOffset = 0x2d0;  // -1 once it is joined.

struct Registers {
  uintptr_t stack = 0;
  uintptr_t instruction = 0;
  uintptr_t thread = 0;  // Its descriptor.
  bool is_in_system_call = false;
  std::array<uintptr_t, 15> general{};
  std::array<uintptr_t, 320> vector{};  // The XSAVE area, as far as AVX-512.
};

// For the tracer of a thread. Also arranges that a system call that the stop interrupted is restarted.
bool read_registers_of_stopped(pid_t tid, Registers& registers);

// The part of the calling thread that is the program's: its frames begin at `stack`.
struct OwnFrames {
  uintptr_t stack = 0;
  uintptr_t thread = 0;
  std::array<uintptr_t, 6> saved{};  // The registers that a call preserves.
};

// They are valid for as long as the caller's frame is.
[[gnu::always_inline]] inline OwnFrames own_frames() {
  OwnFrames frames;
  __asm__ volatile(
      "mov %%rbx, 0(%2); mov %%rbp, 8(%2); mov %%r12, 16(%2); mov %%r13, 24(%2); mov %%r14, 32(%2);"
      "mov %%r15, 40(%2); mov %%rsp, %0; mov %%fs:0, %1"
      : "=&a"(frames.stack), "=&d"(frames.thread)
      : "c"(frames.saved.data())
      : "memory");
  return frames;
}

// If the thread is inside exit(), moves `frames` out to its caller. The frames between lie where
// main's were, and their unwritten slots still hold its pointers. `stack_end` is that of the readable stack.
void skip_frames_of_exit(OwnFrames& frames, uintptr_t stack_end);

// Runs `work(argument)` on another stack, whose top is aligned to 16 bytes.
void run_on_stack(void* argument, void (*work)(void*), void* top);

}  // namespace heapmon::inspect
