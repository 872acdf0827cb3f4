#include "report/watch/process_end.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <optional>

#include "report/support/proc.h"

namespace heapmon {
namespace {

// The first version of the kernel's struct pidfd_info, which older headers lack.
struct PidfdInfo {
  uint64_t mask, cgroup;
  std::array<uint32_t, 11> ids;
  int32_t exit_code;
};

std::optional<int> status_after_reaping(int pidfd) {
  constexpr uint64_t kExitInfo = 1U << 3;
  PidfdInfo info{kExitInfo, 0, {}, 0};
  const bool is_known = ioctl(pidfd, _IOWR(0xFF, 11, PidfdInfo), &info) == 0 && (info.mask & kExitInfo) != 0;
  return is_known ? std::optional(info.exit_code) : std::nullopt;
}

std::optional<int> status_of_zombie(pid_t pid) {
  const std::string folder = proc_folder(listed_pid(pid));
  const std::optional<int> status = read_exit_status(folder);
  // The file shows 0 to a reader that may not trace the process, and this link needs the same right.
  return status_of(listed_pid(pid)).state == 'Z' && access((folder + "/ns/user").c_str(), F_OK) == 0 ? status
                                                                                                     : std::nullopt;
}

}  // namespace

pid_t listed_pid(pid_t pid) {
  static const bool kIsOurProc = [] {
    const ProcessStatus own = read_process_status().value_or(ProcessStatus{});
    return own.listed_pid == own.pid;
  }();
  return kIsOurProc ? pid : 0;
}

bool has_ended(pid_t pid, int pidfd) {
  if (pidfd >= 0) {
    pollfd ended{pidfd, POLLIN, 0};
    return poll(&ended, 1, 0) > 0;
  }
  if (kill(pid, 0) != 0 && errno == ESRCH) return true;
  // The first thread is also a zombie while the others go on.
  const ProcessStatus status = status_of(listed_pid(pid));
  return status.state == 'Z' && status.threads <= 1;
}

ProcessEnd end_of(pid_t pid, int pidfd) {
  std::optional<int> status = status_of_zombie(pid);
  if (const std::optional<int> reaped = status_after_reaping(pidfd)) status = reaped;
  if (!status) return {};
  if (WIFSIGNALED(*status)) return {Ending::killed, WTERMSIG(*status)};
  return {Ending::exited, WEXITSTATUS(*status)};
}

}  // namespace heapmon
