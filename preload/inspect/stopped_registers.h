// The registers of a thread that the leak scan has stopped. Each processor's folder reads them.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>

#include "core/arch/registers.h"

namespace heapmon::inspect {

struct StoppedRegisters {
  uintptr_t thread = 0;  // Its thread pointer.
  long system_call = -1;
  Registers general{};
  std::array<uintptr_t, 320> vector{};  // Enough for AVX-512, and for SVE of as many bits.

  [[nodiscard]] bool is_in_system_call() const { return system_call >= 0; }
};

// For the tracer of a thread. Also arranges that a system call that the stop interrupted is restarted.
bool read_registers_of_stopped(pid_t tid, StoppedRegisters& registers);

}  // namespace heapmon::inspect
