// The ways to start another process or image. libc's call one another where no hook sees it, so each has its own.
#include <alloca.h>
#include <fcntl.h>

#include <cerrno>
#include <cstdarg>

#include "core/os/sandbox.h"
#include "preload/bind/real.h"
#include "preload/hooks/early_calls.h"
#include "preload/runtime/bus_errors.h"
#include "preload/runtime/descendants.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/fork.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/session.h"
#include "preload/runtime/this_thread.h"
#include "preload/runtime/unprofiled.h"

namespace heapmon {
namespace {

void make_sure_of_recording() { resting_recorder(); }

// An exec that is sure to fail, as most do when a shell searches its path, ends nothing.
template <class Exec>
int replace_image(const NextImage& image, Exec exec) {
  found_real();
  int error = 0;
  {
    // It must end before the exec, since a vfork child would leave it to its parent.
    std::optional<KnownFilters> known(std::in_place);
    const Forecast forecast = look_ahead(image);
    const PendingImage next(forecast.child, make_sure_of_recording);
    std::optional<PendingExec> pending;
    if (is_own_recording() && (launch.is_sandboxed || may_exist(image))) pending.emplace();
    known.reset();
    const ProgramsMask mask;
    pass_on_ignored_bus_errors(true);
    with_descendant_environment(image.environment, forecast.survives_preload, exec);
    error = errno;
    pass_on_ignored_bus_errors(false);
  }
  errno = error;
  return -1;
}

// `pid` receives a pidfd if `gives_pidfd`.
template <class Spawn>
int spawn_image(Spawn spawn, bool searches_path, bool gives_pidfd, pid_t* pid, const char* path,
                const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes, char* const* arguments,
                char* const* environment) {
  short flags = 0;
  if (attributes != nullptr) posix_spawnattr_getflags(attributes, &flags);
  const Forecast forecast = look_ahead({.path = path,
                                        .environment = environment,
                                        .searches_path = searches_path,
                                        .actions = actions,
                                        .resets_ids = (flags & POSIX_SPAWN_RESETIDS) != 0});
  pid_t unwanted = 0;
  if (pid == nullptr && !gives_pidfd) pid = &unwanted;
  const int error = with_descendant_environment(environment, forecast.survives_preload, [&](char* const* passed) {
    const ProgramsMask mask;
    return spawn(pid, path, actions, attributes, arguments, passed);
  });
  if (error == 0) note_spawn(forecast.child, gives_pidfd ? 0 : static_cast<uint32_t>(*pid), make_sure_of_recording);
  return error;
}

// The shell has the library if it can, and then looks after its own children.
void prepare_for_shell(const char* command) {
  found_real();
  prepare_own_environment();
  if (command == nullptr) return;
  note_spawn(look_ahead({.path = "/bin/sh", .environment = environ, .command = command}).child, 0,
             make_sure_of_recording);
}

// Calls `exec(arguments, rest)`; `rest` is at what follows the closing null.
template <class Exec>
int with_argument_list(const char* first, va_list rest, Exec exec) {
  size_t count = 1;
  va_list counted;
  va_copy(counted, rest);
  while (first != nullptr && va_arg(counted, const char*) != nullptr) ++count;
  va_end(counted);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count && first != nullptr; ++i) arguments[i] = va_arg(rest, char*);
  return exec(arguments, rest);
}

}  // namespace

HEAPMON_EXPORT int execve(const char* path, char* const* arguments, char* const* environment) noexcept {
  return replace_image({.path = path, .environment = environment},
                       [&](char* const* passed) { return real.execve(path, arguments, passed); });
}

HEAPMON_EXPORT int execvpe(const char* name, char* const* arguments, char* const* environment) noexcept {
  return replace_image({.path = name, .environment = environment, .searches_path = true},
                       [&](char* const* passed) { return real.execvpe(name, arguments, passed); });
}

HEAPMON_EXPORT int fexecve(int descriptor, char* const* arguments, char* const* environment) noexcept {
  return replace_image({.path = "", .environment = environment, .folder = descriptor},
                       [&](char* const* passed) { return real.fexecve(descriptor, arguments, passed); });
}

HEAPMON_EXPORT int execveat(int folder, const char* path, char* const* arguments, char* const* environment,
                            int flags) noexcept {
  return replace_image({.path = path, .environment = environment, .folder = folder},
                       [&](char* const* passed) { return real.execveat(folder, path, arguments, passed, flags); });
}

HEAPMON_EXPORT int execv(const char* path, char* const* arguments) noexcept { return execve(path, arguments, environ); }

HEAPMON_EXPORT int execvp(const char* name, char* const* arguments) noexcept {
  return execvpe(name, arguments, environ);
}

HEAPMON_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list list;
  va_start(list, first);
  const int result = with_argument_list(first, list, [&](char** arguments, va_list) { return execv(path, arguments); });
  va_end(list);
  return result;
}

HEAPMON_EXPORT int execlp(const char* name, const char* first, ...) noexcept {
  va_list list;
  va_start(list, first);
  const int result =
      with_argument_list(first, list, [&](char** arguments, va_list) { return execvp(name, arguments); });
  va_end(list);
  return result;
}

HEAPMON_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list list;
  va_start(list, first);
  const int result = with_argument_list(
      first, list, [&](char** arguments, va_list rest) { return execve(path, arguments, va_arg(rest, char* const*)); });
  va_end(list);
  return result;
}

// The old versions hand a script that has no #! line to the shell.
#define HEAPMON_SPAWN(function, symbol, searches_path)                                                              \
  HEAPMON_EXPORT int heapmon_versioned_##function(                                                                  \
      pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes, \
      char* const* arguments, char* const* environment) {                                                           \
    return spawn_image(found_real().function, searches_path, false, pid, path, actions, attributes, arguments,      \
                       environment);                                                                                \
  }                                                                                                                 \
  HEAPMON_EXPORT_AS(function, symbol)
#ifdef __x86_64__
HEAPMON_SPAWN(posix_spawn, "posix_spawn@@GLIBC_2.15", false);
HEAPMON_SPAWN(old_posix_spawn, "posix_spawn@GLIBC_2.2.5", false);
HEAPMON_SPAWN(posix_spawnp, "posix_spawnp@@GLIBC_2.15", true);
HEAPMON_SPAWN(old_posix_spawnp, "posix_spawnp@GLIBC_2.2.5", true);
#else
HEAPMON_SPAWN(posix_spawn, "posix_spawn@@GLIBC_2.17", false);
HEAPMON_SPAWN(posix_spawnp, "posix_spawnp@@GLIBC_2.17", true);
#endif
#undef HEAPMON_SPAWN

// A library that starts before this one may have found these two on a glibc that lacks them.
HEAPMON_EXPORT int pidfd_spawn(int* pidfd, const char* path, const posix_spawn_file_actions_t* actions,
                               const posix_spawnattr_t* attributes, char* const* arguments, char* const* environment) {
  if (found_real().pidfd_spawn == nullptr) return ENOSYS;
  return spawn_image(real.pidfd_spawn, false, true, pidfd, path, actions, attributes, arguments, environment);
}

HEAPMON_EXPORT int pidfd_spawnp(int* pidfd, const char* name, const posix_spawn_file_actions_t* actions,
                                const posix_spawnattr_t* attributes, char* const* arguments, char* const* environment) {
  if (found_real().pidfd_spawnp == nullptr) return ENOSYS;
  return spawn_image(real.pidfd_spawnp, true, true, pidfd, name, actions, attributes, arguments, environment);
}

HEAPMON_EXPORT pid_t fork() noexcept {
  found_real();
  prepare_early_log_for_fork();
  return would_reader_block_fork() ? fork_as_if_alone() : real.fork();
}

// The fork that is meant for signal handlers. It runs no pthread_atfork handler.
HEAPMON_EXPORT pid_t _Fork() noexcept {
  prepare_early_log_for_fork();
  return fork_with_handlers(found_real()._Fork);
}

HEAPMON_EXPORT int system(const char* command) {
  prepare_for_shell(command);
  const ProgramsMask mask;
  return real.system(command);
}

HEAPMON_EXPORT FILE* popen(const char* command, const char* direction) {
  prepare_for_shell(command);
  const ProgramsMask mask;
  return real.popen(command, direction);
}

}  // namespace heapmon
