// Small services of the kernel, for code inside the profiled program: descriptors, lines of a file, sleeps and fences.
// They allocate nothing and leave errno alone. Any thread may call them.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/os/page_size.h"
#include "core/os/signals.h"
#include "core/os/system_calls.h"

namespace heapmon {

constexpr size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

inline uint32_t own_pid() { return static_cast<uint32_t>(system_call(SYS_getpid)); }
inline uint32_t own_tid() { return static_cast<uint32_t>(system_call(SYS_gettid)); }

// A descriptor that lives for one operation: the program may close or reuse any that is held for longer.
class OpenFile {
 public:
  OpenFile(const char* path, int flags, int mode = 0)
      : number_(system_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, mode)) {}
  explicit OpenFile(long number) : number_(number) {}  // Takes over the result of a system call.
  ~OpenFile() {
    if (is_open()) system_call(SYS_close, number_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return static_cast<int>(number_); }  // Or the negative errno value.

 private:
  long number_;
};

// Where a seccomp filter may not allow this call, fstat stands in for it.
inline long stat_descriptor(int descriptor, struct stat& status) {
  return system_call(SYS_newfstatat, descriptor, "", &status, AT_EMPTY_PATH);
}

// Whether the word at `address` can be read, found out without risking a fault.
bool is_readable(uintptr_t address);

// The same for writing. The word keeps its value.
bool is_writable(uintptr_t address);

// Returns 0, or why the process may not use the file in that way (R_OK or X_OK).
long check_access(int folder, const char* path, int way);

void sleep_microseconds(long microseconds);

// A thread that has ended is still a member of the process for a moment; under a debugger, for longer.
void wait_until_thread_is_gone(uint32_t tid);

// Quick while the process has one thread; with more it takes some milliseconds.
void prepare_thread_fence();
// Returns once every thread of the process has passed a full memory barrier.
void fence_all_threads();

// Calls `visit(line)` for each line of a file until it returns false. Lines longer than `room` are left out.
template <class Visit>
bool for_each_line(const char* path, std::span<char> room, Visit visit) {
  const OpenFile file(path, O_RDONLY);
  size_t held = 0;
  bool is_overlong = false;
  while (file.is_open()) {
    const long got = system_call(SYS_read, file.number(), room.data() + held, room.size() - held);
    if (got <= 0) return got == 0;
    std::string_view rest(room.data(), held + static_cast<size_t>(got));
    for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
      if (!is_overlong && !visit(std::string_view(rest.data(), end))) return true;
      is_overlong = false;
    }
    is_overlong |= rest.size() == room.size();
    held = is_overlong ? 0 : rest.size();
    __builtin_memmove(room.data(), rest.data(), held);
  }
  return false;
}

// Removes a number from the front of `text`, and the one character that follows it.
uint64_t take_number(std::string_view& text, unsigned base);

}  // namespace heapmon
