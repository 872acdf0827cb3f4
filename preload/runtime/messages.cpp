#include "preload/runtime/messages.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "core/base/fixed_text.h"
#include "core/host/libc.h"
#include "core/os/lock.h"

namespace heapmon {
namespace {

struct FileIdentity {
  uint64_t device, inode;
  bool operator==(const FileIdentity&) const = default;
};

FileIdentity original;
bool has_original, is_pipe_or_socket;
int kept_copy = -1;
bool is_copy_a_path;
LogLevel log_level = LogLevel::info;

bool is_original(int descriptor) {
  struct stat status {};
  return has_original && stat_descriptor(descriptor, status) == 0 &&
         original == FileIdentity{status.st_dev, status.st_ino};
}

int copy_aside(int descriptor) {
  // Out of the program's way, but within the first table: growing it makes a threaded process wait.
  constexpr int kFirstChoice = 55;
  return static_cast<int>(system_call(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, kFirstChoice));
}

// A reader that has gone, or a limit on the file's size, must not cost the program a signal.
void write_without_signals(int descriptor, std::string_view text) {
  const SignalsBlocked blocked;
  uint64_t pending = 0;
  system_call(SYS_rt_sigpending, &pending, sizeof pending);
  const long result = system_call(SYS_write, descriptor, text.data(), text.size());
  if (result != -EPIPE && result != -EFBIG) return;
  const uint64_t raised = uint64_t{1} << ((result == -EPIPE ? SIGPIPE : SIGXFSZ) - 1) & ~pending;
  const timespec at_once{};
  system_call(SYS_rt_sigtimedwait, &raised, nullptr, &at_once, sizeof raised);
}

}  // namespace

void remember_standard_error() {
  struct stat status {};
  has_original = stat_descriptor(2, status) == 0;
  original = {status.st_dev, status.st_ino};
  is_pipe_or_socket = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
}

void keep_standard_error() {
  if (kept_copy < 0 && is_original(2)) kept_copy = copy_aside(2);
}

void keep_way_to_standard_error() {
  if (!is_pipe_or_socket) return keep_standard_error();
  if (kept_copy >= 0 || !is_original(2)) return;
  const OpenFile way("/proc/thread-self/fd/2", O_PATH);
  kept_copy = copy_aside(way.number());
  is_copy_a_path = kept_copy >= 0;
}

void drop_kept_standard_error() {
  if (kept_copy >= 0 && is_original(kept_copy)) system_call(SYS_close, kept_copy);
  kept_copy = -1;
  is_copy_a_path = false;
}

int standard_error() {
  if (is_original(2)) return 2;
  if (kept_copy < 0 || !is_original(kept_copy)) return -1;
  if (exchange(is_copy_a_path, false)) {
    FixedText<48> path{};
    path << "/proc/thread-self/fd/" << static_cast<uint64_t>(kept_copy);
    const OpenFile pipe(path.c_str(), O_WRONLY | O_NONBLOCK);
    system_call(SYS_close, kept_copy);
    kept_copy = copy_aside(pipe.number());
  }
  return std::max(kept_copy, -1);
}

int open_way_to_standard_error() {
  constexpr const char* kPath = "/proc/thread-self/fd/2";
  struct stat status {};
  if (!is_original(2) || stat_descriptor(2, status) != 0 || S_ISSOCK(status.st_mode)) return -1;
  // A file must share its offset with the program. After su, the terminal is another user's and cannot be opened again.
  if (S_ISREG(status.st_mode) || (S_ISCHR(status.st_mode) && check_access(AT_FDCWD, kPath, W_OK) != 0)) {
    return static_cast<int>(system_call(SYS_fcntl, 2, F_DUPFD_CLOEXEC, 3));
  }
  return static_cast<int>(system_call(SYS_openat, AT_FDCWD, kPath, O_PATH | O_CLOEXEC));
}

BorrowedStandardError::BorrowedStandardError() {
  if (system_call(SYS_fcntl, 2, F_GETFD) != -EBADF) return;
  const OpenFile process(system_call(SYS_pidfd_open, own_pid(), 0));
  long copy = system_call(SYS_pidfd_getfd, process.number(), 2, 0);
  // Before Linux 5.6, and in most containers. To open the program's own file, such as a device, might have effects.
  if (struct stat status{}; copy < 0 && system_call(SYS_newfstatat, AT_FDCWD, "/proc/self/fd/2", &status, 0) == 0 &&
                            original == FileIdentity{status.st_dev, status.st_ino}) {
    copy =
        system_call(SYS_openat, AT_FDCWD, "/proc/self/fd/2", O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  }
  const OpenFile borrowed(copy);
  is_borrowed_ = is_original(borrowed.number()) && system_call(SYS_dup3, copy, 2, O_CLOEXEC) == 2;
}

BorrowedStandardError::~BorrowedStandardError() {
  if (is_borrowed_) system_call(SYS_close, 2);
}

void set_log_level(LogLevel level) { log_level = level; }

void say(LogLevel level, std::initializer_list<std::string_view> parts) {
  const int descriptor = level <= log_level ? standard_error() : -1;
  if (descriptor < 0) return;
  constexpr size_t kLongestLine = 1024;
  FixedText<kLongestLine> line{};
  line << "heapmon: ";
  for (const std::string_view part : parts) {
    for (const char& letter : part) {
      line << (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f' ? "?" : std::string_view(&letter, 1));
    }
  }
  write_without_signals(descriptor, (line.cut_to(kLongestLine - 2) << "\n").view());
}

std::string_view describe_error(long error) {
  const char* text = error_text(static_cast<int>(-error));
  return text != nullptr ? text : "unknown error";
}

}  // namespace heapmon
