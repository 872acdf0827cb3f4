#include "preload/runtime/command.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "core/os/own_descriptors.h"
#include "core/os/proc_files.h"
#include "core/os/sandbox.h"
#include "core/os/signals.h"
#include "core/os/system.h"
#include "preload/runtime/command_environment.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"

namespace heapmon {
namespace {

// For both tasks, which make system calls and little else. It is the caller's: there may be no memory left to map.
constexpr size_t kStackBytes = 1536;
// An exit status from here up is this plus an errno value.
constexpr int kErrorStatus = 128;
// One from here up is this plus the signal that killed the command.
constexpr int kKilledStatus = 64;
constexpr int kHighestNamedSignal = 31;

PathText command_path;

struct Job {
  std::array<const char*, 12> arguments;
  const char* const* environment;
  CommandFiles files;
  char* stack = nullptr;
  long exec_error = 0;
};

int error_status(long error) { return kErrorStatus + static_cast<int>(-error); }

int wait_for(long child, int options) {
  int status = 0;
  while (system_call(SYS_wait4, child, &status, options, nullptr) == -EINTR) {
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : kKilledStatus + std::min(WTERMSIG(status), kHighestNamedSignal + 1);
}

constexpr std::array kEndingSignals{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

int become_command(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  job.exec_error = system_call(SYS_execve, command_path.c_str(), job.arguments.data(), job.environment);
  return error_status(job.exec_error);
}

// The user may still interrupt a long report. The program's handlers must not run here.
int become_interruptible_command(void* argument) {
  uint64_t ending_signals = 0;
  for (const int number : kEndingSignals) {
    if (SignalAction::of(number).handler != SIG_IGN) SignalAction{SIG_DFL}.install(number);
    ending_signals |= signal_bit(number);
  }
  system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &ending_signals, nullptr, sizeof ending_signals);
  return become_command(argument);
}

void arrange_files(CommandFiles files) {
  std::array<long, 3> sources{files.input, files.output, files.errors};
  for (long target = 0; target < 3; ++target) {
    long& source = sources[target];
    if (source >= 0 && source < 3 && source != target) source = system_call(SYS_fcntl, source, F_DUPFD, 3);
  }
  for (long target = 0; target < 3; ++target) {
    if (sources[target] == target) {
      system_call(SYS_fcntl, target, F_SETFD, 0);
      continue;
    }
    system_call(SYS_close, target);
    if (sources[target] < 0 || system_call(SYS_dup3, sources[target], target, 0) < 0) {
      system_call(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    }
  }
  close_descriptors_from(3);
}

// In a go-between. It shares the program's memory and its thread-local storage, so it makes system calls and nothing
// else.
long spawn(Job& job, int (*become)(void*)) {
  for (const int resource : {RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_STACK}) {
    rlimit limit{};
    system_call(SYS_prlimit64, 0, resource, nullptr, &limit);
    // The limit on the stack is also the size of each thread's.
    limit.rlim_cur = resource == RLIMIT_STACK ? std::min<rlim_t>(limit.rlim_max, 8 << 20) : limit.rlim_max;
    system_call(SYS_prlimit64, 0, resource, &limit, nullptr);
  }
  arrange_files(job.files);
  // The reports are for their owner to read, and not for everyone to write.
  system_call(SYS_umask, (system_call(SYS_umask, 0) & ~S_IRWXU) | S_IWOTH);
  SignalAction{SIG_DFL}.install(SIGCHLD);
  return start_task(CLONE_VM | CLONE_VFORK | SIGCHLD, job.stack + kStackBytes / 2, become, &job);
}

int go_between(void* argument) {
  const long child = spawn(*static_cast<Job*>(argument), become_interruptible_command);
  return child < 0 ? error_status(child) : wait_for(child, 0);
}

// The command is not the leader of the new session, so no terminal that it opens becomes its own.
int spawn_and_leave(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  if (const long error = system_call(SYS_setsid); error < 0) return error_status(error);
  const rlimit no_core{};
  system_call(SYS_prlimit64, 0, RLIMIT_CORE, &no_core, nullptr);
  const long child = spawn(job, become_command);
  if (child < 0) return error_status(child);
  return job.exec_error != 0 ? wait_for(child, 0) : 0;
}

// The first process of a pid namespace adopts every orphan, so the go-between has to stay, in a copy of the memory. It
// never ends by itself: once the program has called exec, the kernel would tell of that with SIGCHLD.
int spawn_and_stay(void* argument) {
  system_call(SYS_prctl, PR_SET_NAME, "heapmon");
  system_call(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1);
  spawn_and_leave(argument);
  close_descriptors_from(0);
  while (system_call(SYS_wait4, -1, nullptr, 0, nullptr) != -ECHILD) {
  }
  for (;;) system_call(SYS_ppoll, nullptr, 0, nullptr, nullptr, 0);
}

// qemu-user knows only threads and ordinary children, so the SIGCHLD has to be taken back.
int spawn_from_ordinary_child(Job& job) {
  uint64_t pending = 0;
  system_call(SYS_rt_sigpending, &pending, sizeof pending);
  const long child = start_task(SIGCHLD, job.stack + kStackBytes, spawn_and_leave, &job);
  if (child < 0) return error_status(child);
  const int status = wait_for(child, 0);
  const uint64_t raised = signal_bit(SIGCHLD) & ~pending;
  const timespec at_once{};
  system_call(SYS_rt_sigtimedwait, &raised, nullptr, &at_once, sizeof raised);
  return status;
}

int spawn_orphan(Job& job) {
  int adopts_orphans = 0;
  system_call(SYS_prctl, PR_GET_CHILD_SUBREAPER, &adopts_orphans);
  if (adopts_orphans != 0) system_call(SYS_prctl, PR_SET_CHILD_SUBREAPER, 0);
  const long child =
      start_task(CLONE_VM | CLONE_VFORK | CLONE_UNTRACED, job.stack + kStackBytes, spawn_and_leave, &job);
  int status = child < 0 ? error_status(child) : wait_for(child, __WALL);
  if (child == -EINVAL) status = spawn_from_ordinary_child(job);
  if (adopts_orphans != 0) system_call(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1);
  return status;
}

int run_job(Job& job, void (*meanwhile)() = nullptr) {
  alignas(16) std::array<char, kStackBytes> stack;
  job.stack = stack.data();
  const SignalsBlocked blocked;
  // A debugger that heard of it would stop every thread, and so fail their epoll_wait; test_the_api_under_gdb.
  const int flags = CLONE_VM | CLONE_UNTRACED | (meanwhile == nullptr ? CLONE_VFORK : 0);
  const long child = start_task(flags, job.stack + kStackBytes, go_between, &job);
  if (meanwhile != nullptr) meanwhile();
  const int status = child < 0 ? error_status(child) : wait_for(child, __WALL);
  return status >= kErrorStatus ? kErrorStatus - status : status;
}

bool can_start(const char* const* environment) {
  Job job{{"heapmon", "--version"}, environment, {}};
  return run_job(job) == 0;
}

Job job_for(std::initializer_list<const char*> arguments, CommandFiles files) {
  // libdebuginfod is loaded on demand, so the command would start without it.
  Job job{{"heapmon", "internal"}, command_environment(launch.settings.debuginfod, can_start), files};
  std::copy(arguments.begin(), arguments.end(), job.arguments.begin() + 2);
  return job;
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
  for_each_mapping(line, [&](const MapsLine& mapping) {
    if (mapping.end > inside) find_beside(mapping.name);
    return mapping.end <= inside;
  });
}

int run_command(std::initializer_list<const char*> arguments, CommandFiles files, void (*meanwhile)()) {
  if (launch.is_sandboxed) return -EPERM;
  Job job = job_for(arguments, files);
  return run_job(job, meanwhile);
}

int start_unseen_command(std::initializer_list<const char*> arguments, CommandFiles files) {
  // Without prctl it could not be kept from a program that adopts orphans.
  if (!may_call(SYS_prctl) || !may_call(SYS_wait4) || !may_call(SYS_execve) || !may_call(SYS_dup3)) return -EPERM;
  if (!is_program(command_path)) return -ENOENT;
  Job job = job_for(arguments, files);
  alignas(16) std::array<char, kStackBytes> stack;
  job.stack = stack.data();
  const SignalsBlocked blocked;
  if (own_pid() == 1) {
    return static_cast<int>(std::min(start_task(CLONE_UNTRACED, job.stack + kStackBytes, spawn_and_stay, &job), 0L));
  }
  const int status = spawn_orphan(job);
  return status >= kErrorStatus ? kErrorStatus - status : -status;
}

bool is_interruption(int status) { return std::ranges::count(kEndingSignals, status - kKilledStatus) != 0; }

std::string_view describe_command_failure(int status) {
  if (status < 0) return describe_error(status);
  switch (status) {
    // The dynamic loader's statuses. It has printed the library's name.
    case 1:
    case 127:
      return "a shared library that it needs is missing, too old or could not be loaded";
    case kKilledStatus + SIGKILL:
      return "it was killed by SIGKILL, perhaps for lack of memory";
    case kKilledStatus + SIGXCPU:
      return "it reached the limit on processor time";
    case kKilledStatus + SIGSYS:
      return "a seccomp filter killed it";
    case kKilledStatus + SIGABRT:
    case kKilledStatus + SIGBUS:
    case kKilledStatus + SIGFPE:
    case kKilledStatus + SIGILL:
    case kKilledStatus + SIGSEGV:
      return "it crashed";
    default:
      return status > kKilledStatus ? "a signal interrupted it" : "it failed";
  }
}

}  // namespace heapmon
