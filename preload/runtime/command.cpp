#include "preload/runtime/command.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "core/base/system.h"
#include "preload/runtime/launch.h"

namespace heapmon {
namespace {

constexpr size_t kStackBytes = 32 << 10;
// An exit status from here up is this plus an errno value.
constexpr int kErrorStatus = 100;

PathText command_path;

struct Job {
  std::array<const char*, 12> arguments;
  CommandFiles files;
  char* stack;
};

int error_status(long error) { return kErrorStatus + static_cast<int>(-error); }

int wait_for(long child, int options) {
  int status = 0;
  while (system_call(SYS_wait4, child, &status, options, nullptr) == -EINTR) {
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : error_status(-EINTR);
}

// The kernel's form of struct sigaction.
struct SignalAction {
  void (*handler)(int);
  std::array<uint64_t, 3> rest;
};

int start_command(void* argument) {
  const Job& job = *static_cast<const Job*>(argument);
  // The user may still interrupt a long report. The program's handlers must not run here.
  uint64_t ending_signals = 0;
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    SignalAction action{};
    system_call(SYS_rt_sigaction, number, nullptr, &action, sizeof(uint64_t));
    action = {action.handler == SIG_IGN ? SIG_IGN : SIG_DFL, {}};
    system_call(SYS_rt_sigaction, number, &action, nullptr, sizeof(uint64_t));
    ending_signals |= uint64_t{1} << (number - 1);
  }
  system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &ending_signals, nullptr, sizeof ending_signals);
  return error_status(
      system_call(SYS_execve, command_path.c_str(), job.arguments.data(), launch.command_environment.data()));
}

void arrange_files(CommandFiles files) {
  std::array<long, 3> sources{files.input, files.output, files.errors};
  for (long& source : sources) {
    if (source >= 0 && source < 3) source = system_call(SYS_fcntl, source, F_DUPFD, 3);
  }
  for (size_t target = 0; target < sources.size(); ++target) {
    system_call(SYS_close, target);
    if (sources[target] < 0 || system_call(SYS_dup3, sources[target], target, 0) < 0) {
      system_call(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    }
  }
  system_call(SYS_close_range, 3, ~0U, 0);
}

// It shares the program's memory and its thread-local storage, so it makes system calls and nothing else.
int go_between(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  for (const int resource : {RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    system_call(SYS_prlimit64, 0, resource, nullptr, &limit);
    limit.rlim_cur = limit.rlim_max;
    system_call(SYS_prlimit64, 0, resource, &limit, nullptr);
  }
  arrange_files(job.files);
  const SignalAction by_default{SIG_DFL, {}};
  system_call(SYS_rt_sigaction, SIGCHLD, &by_default, nullptr, sizeof(uint64_t));
  const long child = raw_clone(CLONE_VM | CLONE_VFORK | SIGCHLD, job.stack + kStackBytes / 2, start_command, &job);
  return child < 0 ? error_status(child) : wait_for(child, 0);
}

bool is_program(const PathText& path) {
  struct stat status {};
  return system_call(SYS_newfstatat, AT_FDCWD, path.c_str(), &status, 0) == 0 && S_ISREG(status.st_mode);
}

bool find_beside(std::string_view library) {
  library.remove_suffix(base_name(library).size());
  return std::ranges::any_of(std::array{"heapmon", "../bin/heapmon", "../../bin/heapmon"},
                             [&](const char* place) { return is_program(command_path.cut_to(0) << library << place); });
}

}  // namespace

void find_command() {
  if (find_beside(launch.library_path.view())) return;
  // The library may have been named through a link.
  static std::array<char, 4400> line;
  const auto inside = reinterpret_cast<uintptr_t>(&find_command);
  for_each_mapping(line, [&](uintptr_t, uintptr_t end, std::string_view name) {
    if (end > inside) find_beside(name);
    return end <= inside;
  });
}

int run_command(std::initializer_list<const char*> arguments, CommandFiles files) {
  if (launch.is_sandboxed) return -EPERM;
  const long stack =
      system_call(SYS_mmap, nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack < 0) return static_cast<int>(stack);
  Job job{{"heapmon", "internal"}, files, reinterpret_cast<char*>(stack)};
  std::copy(arguments.begin(), arguments.end(), job.arguments.begin() + 2);

  const SignalsBlocked blocked;
  // A debugger that heard of it would stop every thread, and so fail their epoll_wait; test_the_api_under_gdb.
  const long child = raw_clone(CLONE_VM | CLONE_VFORK | CLONE_UNTRACED, job.stack + kStackBytes, go_between, &job);
  const int status = child < 0 ? error_status(child) : wait_for(child, __WALL);
  system_call(SYS_munmap, stack, kStackBytes);
  return status >= kErrorStatus ? kErrorStatus - status : status;
}

}  // namespace heapmon
