// Most of what heapmon knows about a process comes from /proc. The library and the command share one parser for each of
// its files: the short ones are here, and process_status.h, memory_map.h and blocked_thread.h have the others. They
// allocate nothing, and any thread may call them. A `folder` is that of a process or a thread, such as "/proc/self".
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include "core/base/fixed_text.h"
#include "core/os/system.h"

namespace heapmon {

inline FixedText<64> proc_path(std::string_view folder, std::string_view name) {
  FixedText<64> path{};
  return path << folder << "/" << name;
}

// A line of `maps`, which is also the first line of each entry in `smaps`.
struct MapsLine {
  static constexpr std::string_view kDeleted = " (deleted)";

  uintptr_t start, end;
  uint64_t offset, inode;
  bool is_readable, is_writable, is_executable, is_shared;
  // A path, a name in brackets, or nothing. The kernel writes a newline as \012, and adds kDeleted to a file that is
  // gone.
  std::string_view name;

  static MapsLine parse(std::string_view line);
  [[nodiscard]] std::string_view name_when_mapped() const {
    return {name.data(), name.size() - (name.ends_with(kDeleted) ? kDeleted.size() : 0)};
  }
  // Its entry in the folder `map_files`.
  [[nodiscard]] FixedText<64> range() const;
};

// Calls `visit(line)` for each of this process's mappings until it returns false.
template <class Visit>
bool for_each_mapping(std::span<char> room, Visit visit) {
  return for_each_line("/proc/thread-self/maps", room,
                       [&](std::string_view line) { return visit(MapsLine::parse(line)); });
}

// Calls `visit(id)` for each entry but 0 in a folder such as `task` or `fd`, which is open as `descriptor`, until it
// returns false.
bool for_each_number_in(int descriptor, bool (*visit)(void* context, int id), void* context);
template <class Visit>
bool for_each_number_in(int descriptor, Visit visit) {
  return for_each_number_in(
      descriptor, [](void* context, int id) { return (*static_cast<Visit*>(context))(id); }, &visit);
}

// From `comm`. It ends in a NUL.
std::array<char, 16> read_thread_name(std::string_view folder);

// From `statm`.
std::optional<uint64_t> read_resident_bytes(std::string_view folder);

// These two are from `stat`.
std::optional<unsigned> last_processor(std::string_view folder);
std::optional<int> read_exit_status(std::string_view folder);  // Of a zombie, as wait would give it.

// In nanoseconds, by a clock that each processor keeps for itself. Nothing if the kernel was built without the file, or
// has moved the thread to another processor since it ran.
std::optional<uint64_t> last_run_time(std::string_view folder);

}  // namespace heapmon
