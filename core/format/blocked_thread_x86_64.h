// What /proc/TID/syscall tells of a thread without disturbing it.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string_view>

#include "core/format/thread_sample.h"

namespace heapmon::format {

// By DWARF number.
inline constexpr unsigned kFramePointerNumber = 6, kStackPointerNumber = 7, kProgramCounterNumber = 16;
inline constexpr std::array<unsigned, 6> kSystemCallArguments{5, 4, 1, 10, 8, 9};

struct BlockedThread {
  long call;  // -1 if it is in none.
  SampledRegisters registers;

  [[nodiscard]] uint64_t argument(size_t index) const { return registers.values[kSystemCallArguments[index]]; }
};

// The line is "running"; or a call's number and its arguments, or -1, and then the stack pointer and the address.
inline std::optional<BlockedThread> parse_blocked_thread(std::string_view line) {
  BlockedThread thread{};
  const char* next = line.data();
  const char* const end = next + line.size();
  if (std::from_chars(next, end, thread.call).ec != std::errc{}) return std::nullopt;
  const auto take = [&](unsigned number) {
    uint64_t value = 0;
    next = std::find(next, end, 'x');
    if (next != end) next = std::from_chars(next + 1, end, value, 16).ptr;
    thread.registers.set(number, value);
  };
  if (thread.call >= 0) std::ranges::for_each(kSystemCallArguments, take);
  take(kStackPointerNumber);
  take(kProgramCounterNumber);
  return thread;
}

}  // namespace heapmon::format
