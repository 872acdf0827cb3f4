// The one parser of /proc/PID/status, which tells a thread's ids, privileges, seccomp filters and sizes with no system
// call but open, read and close. It allocates nothing, and any thread may call it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace heapmon {

inline constexpr const char* kOwnStatusPath = "/proc/thread-self/status";

// What a thread may do, as far as it can change that for itself alone.
struct Privileges {
  std::array<uint32_t, 4> users, groups;  // Real, effective, saved, and for files.
  uint64_t inheritable, permitted, effective, bounding, ambient;
  uint64_t no_new_privileges;

  bool operator==(const Privileges&) const = default;
};

struct ProcessStatus {
  char state;
  // As the process itself knows them, whichever namespace /proc belongs to.
  uint32_t pid, tid;
  uint32_t listed_pid;  // As this /proc knows the process.
  uint32_t parent_pid, tracer_pid;
  uint32_t threads;
  uint32_t seccomp_mode;
  uint32_t seccomp_filters;  // Before Linux 5.9, 1 for any number.
  uint64_t pending_signals, blocked_signals, ignored_signals, caught_signals;
  uint64_t size_bytes, data_bytes, locked_bytes, resident_bytes, peak_resident_bytes;
  uint64_t sleeps, preemptions;  // Its voluntary and involuntary context switches.
  bool has_shadow_stack;
  Privileges privileges;

  [[nodiscard]] bool is_alive() const { return state != '\0' && state != 'Z' && state != 'X'; }
  [[nodiscard]] bool is_asleep() const { return state == 'S' || state == 'D'; }
  [[nodiscard]] uint64_t switches() const { return sleeps + preemptions; }
};

// Takes one line, without its newline.
void parse_status_line(std::string_view line, ProcessStatus& status);

std::optional<ProcessStatus> read_process_status(const char* path = kOwnStatusPath);

}  // namespace heapmon
