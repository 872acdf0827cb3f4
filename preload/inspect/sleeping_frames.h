// A thread that sleeps in libc has libc's frames where the program's dead frames used to be. The slots that libc did
// not write still hold the program's old pointers, and would hide the leak of those blocks.
//
// Not every frame of libc can be left out of the scan: while scanf waits for input, its frames may hold the only
// pointer to a block that it will hand to the program. So only the frames of libc's plain waits are left out, such as
// sleep, poll and pthread_cond_wait. Those allocate nothing and give no pointer back, so a block that only their local
// variables point to is lost to the program. The registers that they saved, and the arguments of the system call, stay
// roots.
#pragma once

#include <cstdint>
#include <optional>

#include "core/os/scratch_vector.h"
#include "core/unwind/full_step.h"
#include "preload/inspect/stopped_registers.h"

namespace heapmon::inspect {

class SleepingFrames {
 public:
  SleepingFrames();

  // If the thread sleeps in a plain wait, adds to `held` the values that the wait keeps, and returns the stack pointer
  // of its caller. The thread must be stopped.
  std::optional<uintptr_t> skip_wait(const StoppedRegisters& thread, LastingVector<uintptr_t>& held);

 private:
  void add_wait(AddressRange code);

  ScratchVector<uintptr_t> waits_;  // Where each function starts.
  StackMemory memory_{};
};

}  // namespace heapmon::inspect
