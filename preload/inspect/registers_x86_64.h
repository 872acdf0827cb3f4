// All that the leak scan must know about the processor.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>

#include "core/arch/registers.h"

namespace heapmon::inspect {

// In glibc's thread descriptor.
inline constexpr uintptr_t kThreadVectorOffset = 8;  // The pointer to its table of thread-local blocks.
inline constexpr uintptr_t kThreadIdOffset = 0x2d0;  // -1 once it is joined.

struct StoppedRegisters {
  uintptr_t thread = 0;  // Its descriptor.
  long system_call = -1;
  Registers general{};
  std::array<uintptr_t, 320> vector{};  // The XSAVE area, as far as AVX-512.

  [[nodiscard]] bool is_in_system_call() const { return system_call >= 0; }
};

// For the tracer of a thread. Also arranges that a system call that the stop interrupted is restarted.
bool read_registers_of_stopped(pid_t tid, StoppedRegisters& registers);

}  // namespace heapmon::inspect
