#include "core/os/last_run.h"

#include <array>

#include "core/os/memory_map.h"

namespace heapmon {

std::optional<unsigned> last_processor(std::string_view folder) {
  constexpr int kFieldsAfterName = 37;
  std::optional<unsigned> processor;
  std::array<char, 1024> room{};
  // The name ends at the last bracket, and may itself hold brackets, spaces and newlines.
  for_each_line(proc_path(folder, "stat").c_str(), room, [&](std::string_view line) {
    line.remove_prefix(line.rfind(')') + 1);
    for (int field = 0; field < kFieldsAfterName; ++field) line.remove_prefix(line.find(' ') + 1);
    processor = static_cast<unsigned>(take_number(line, 10));
    return true;
  });
  return processor;
}

std::optional<uint64_t> last_run_time(std::string_view folder) {
  uint64_t time = 0;
  std::array<char, 256> room{};
  for_each_line(proc_path(folder, "sched").c_str(), room, [&](std::string_view line) {
    if (!line.starts_with("se.exec_start      ")) return true;
    line.remove_prefix(line.rfind(' ') + 1);
    time = take_number(line, 10) * 1'000'000;
    time += take_number(line, 10);
    return false;
  });
  return time != 0 ? std::optional(time) : std::nullopt;
}

}  // namespace heapmon
