// The kernel's form of struct sigaction.
#pragma once

#include <cstdint>

#include "core/os/system.h"

namespace heapmon {

struct SignalAction {
  void (*handler)(int);
  uint64_t flags = 0;
  void (*restorer)(int) = nullptr;
  uint64_t mask = 0;

  void install(int number) const { system_call(SYS_rt_sigaction, number, this, nullptr, sizeof mask); }
};

}  // namespace heapmon
