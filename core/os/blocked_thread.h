// The one parser of /proc/TID/syscall, which tells where a thread is blocked without disturbing it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace heapmon {

struct SystemCall {
  long number = -1;
  std::array<uint64_t, 6> arguments{};

  bool operator==(const SystemCall&) const = default;
};

struct BlockedThread {
  SystemCall call;  // Its number is -1 if the thread is blocked in something else, such as a page fault.
  uint64_t stack_pointer = 0, program_counter = 0;
};

// The line is "running"; or a call's number and its arguments, or -1, and then the stack pointer and the address.
std::optional<BlockedThread> parse_blocked_thread(std::string_view line);

// Nothing if the thread is running, or if the kernel hides the file, as it does once a process has changed its user.
std::optional<BlockedThread> read_blocked_thread(const char* path);

}  // namespace heapmon
