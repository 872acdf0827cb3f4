#include "core/os/blocked_thread.h"

#include <algorithm>

#include "core/os/system.h"

namespace heapmon {

std::optional<BlockedThread> parse_blocked_thread(std::string_view line) {
  if (line.find('x') == std::string_view::npos) return std::nullopt;
  const auto take = [&] {
    line.remove_prefix(std::min(line.find('x') + 1, line.size()));
    return take_number(line, 16);
  };
  BlockedThread thread;
  if (!line.starts_with('-')) {
    thread.call.number = static_cast<long>(take_number(line, 10));
    std::ranges::generate(thread.call.arguments, take);
  }
  thread.stack_pointer = take();
  thread.program_counter = take();
  return thread;
}

std::optional<BlockedThread> read_blocked_thread(const char* path) {
  std::optional<BlockedThread> found;
  std::array<char, 256> room{};
  for_each_line(path, room, [&](std::string_view line) {
    found = parse_blocked_thread(line);
    return false;
  });
  return found;
}

}  // namespace heapmon
