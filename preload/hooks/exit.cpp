// The ways out of a process that run no exit handler, and what programs do just before they leave.
#include <fcntl.h>

#include <cerrno>

#include "preload/bind/real.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/session.h"

namespace heapmon {

HEAPMON_EXPORT void _exit(int status) {
  end_process(status);
  found_real()._exit(status);
  __builtin_unreachable();
}

HEAPMON_EXPORT void _Exit(int status) noexcept {
  end_process(status);
  found_real()._Exit(status);
  __builtin_unreachable();
}

HEAPMON_EXPORT void heapmon_versioned_quick_exit(int status) noexcept {
  remember_quick_exit_status(status);
  found_real().quick_exit(status);
}
HEAPMON_EXPORT_AS(quick_exit, "quick_exit@@GLIBC_2.24");

// This version runs the thread-local destructors.
HEAPMON_EXPORT void heapmon_versioned_old_quick_exit(int status) noexcept {
  remember_quick_exit_status(status);
  found_real().old_quick_exit(status);
}
#ifdef __x86_64__
HEAPMON_EXPORT_AS(old_quick_exit, "quick_exit@GLIBC_2.10");
#else
HEAPMON_EXPORT_AS(old_quick_exit, "quick_exit@GLIBC_2.17");
#endif

// Many programs close standard error before they exit, to learn of a failed write.
HEAPMON_EXPORT int fclose(FILE* stream) {
  if (stream == stderr && !launch.is_sandboxed && is_own_recording() && session->is_first && !session->is_attached) {
    keep_way_to_standard_error();
  }
  return found_real().fclose(stream);
}

// libc's ends the parent by an _exit that no hook sees, so this does what daemon(3) describes.
HEAPMON_EXPORT int daemon(int keep_folder, int keep_files) noexcept {
  const pid_t child = fork();
  if (child > 0) _exit(0);
  if (child < 0 || setsid() < 0) return -1;
  [[maybe_unused]] const int ignored = keep_folder == 0 ? chdir("/") : 0;
  if (keep_files != 0) return 0;
  const auto null = static_cast<int>(system_call(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR));
  if (null < 0) {
    errno = -null;
    return -1;
  }
  for (int descriptor = 0; descriptor < 3; ++descriptor) dup2(null, descriptor);
  if (null > 2) system_call(SYS_close, null);
  return 0;
}

}  // namespace heapmon
