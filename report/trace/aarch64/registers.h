// A stopped thread's registers. Include report/trace/processor.h instead.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/arch/registers.h"
#include "core/os/blocked_thread.h"

namespace heapmon::trace {

// A thread that is in a call stands after the `svc` instruction, and x0 has the result or the kernel's request for a
// restart. tracee_registers.cpp brings that about.
struct Registers {
  struct General {
    heapmon::Registers values;
    uint64_t flags;
  } general;
  std::optional<SystemCall> call;
  uint64_t signal_mask;
  // The kernel's user_fpsimd_state, and while the thread has scalable vectors in use, all of NT_ARM_SVE.
  std::vector<uint64_t> vectors, scalable_vectors;
  bool is_streaming;  // In the mode of the matrix extension.
};

// What was learned on the way to a stop, and cannot be read at it.
struct StopFacts {
  std::optional<SystemCall> call;
  std::optional<uint64_t> x7;  // At a stop in a call, the kernel uses it to tell the way in from the way out.
};

}  // namespace heapmon::trace
