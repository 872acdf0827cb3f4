// The ways to start another process or image. libc's call one another where no hook sees it, so each has its own.
#include <alloca.h>
#include <fcntl.h>

#include <cerrno>
#include <cstdarg>

#include "preload/bind/real.h"
#include "preload/runtime/bus_errors.h"
#include "preload/runtime/descendants.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/fork.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/session.h"

namespace heapmon {
namespace {

bool is_executable(int folder, const char* path) {
  const long result = check_access(folder, path, X_OK);
  return result != -ENOENT && result != -ENOTDIR && result != -EACCES && result != -EFAULT;
}

[[gnu::noinline]] bool is_on_path(std::string_view name) {
  if (name.find('/') != std::string_view::npos) return is_executable(AT_FDCWD, name.data());
  const char* variable = getenv("PATH");
  std::string_view folders = variable != nullptr ? variable : "/bin:/usr/bin";
  constexpr size_t kRoom = 512;
  for (FixedText<kRoom> path{};; path.cut_to(0)) {
    const std::string_view folder(folders.data(), std::min(folders.find(':'), folders.size()));
    path << (folder.empty() ? "." : folder) << "/" << name;
    if (path.size() == kRoom - 1 || is_executable(AT_FDCWD, path.c_str())) return true;
    if (folder.size() == folders.size()) return false;
    folders.remove_prefix(folder.size() + 1);
  }
}

// An exec that is sure to fail, as most do when a shell searches its path, ends nothing.
template <class MaySucceed, class Exec>
int replace_image(char* const* environment, MaySucceed may_succeed, Exec exec) {
  found_real();
  int error = 0;
  {
    std::optional<PendingExec> pending;
    if (is_own_recording() && (launch.is_sandboxed || may_succeed())) pending.emplace();
    const ProgramsMask mask;
    pass_on_ignored_bus_errors(true);
    with_descendant_environment(environment, exec);
    error = errno;
    pass_on_ignored_bus_errors(false);
  }
  errno = error;
  return -1;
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
  return replace_image(
      environment, [&] { return is_executable(AT_FDCWD, path); },
      [&](char* const* passed) { return real.execve(path, arguments, passed); });
}

HEAPMON_EXPORT int execvpe(const char* name, char* const* arguments, char* const* environment) noexcept {
  return replace_image(
      environment, [&] { return is_on_path(name); },
      [&](char* const* passed) { return real.execvpe(name, arguments, passed); });
}

HEAPMON_EXPORT int fexecve(int descriptor, char* const* arguments, char* const* environment) noexcept {
  return replace_image(
      environment, [&] { return descriptor >= 0; },
      [&](char* const* passed) { return real.fexecve(descriptor, arguments, passed); });
}

HEAPMON_EXPORT int execveat(int folder, const char* path, char* const* arguments, char* const* environment,
                            int flags) noexcept {
  return replace_image(
      environment, [&] { return (flags & AT_EMPTY_PATH) != 0 || is_executable(folder, path); },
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
#define HEAPMON_SPAWN(function, symbol)                                                                             \
  HEAPMON_EXPORT int heapmon_versioned_##function(                                                                  \
      pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes, \
      char* const* arguments, char* const* environment) {                                                           \
    const ProgramsMask mask;                                                                                        \
    return with_descendant_environment(environment, [&](char* const* passed) {                                      \
      return found_real().function(pid, path, actions, attributes, arguments, passed);                              \
    });                                                                                                             \
  }                                                                                                                 \
  HEAPMON_EXPORT_AS(function, symbol)
HEAPMON_SPAWN(posix_spawn, "posix_spawn@@GLIBC_2.15");
HEAPMON_SPAWN(old_posix_spawn, "posix_spawn@GLIBC_2.2.5");
HEAPMON_SPAWN(posix_spawnp, "posix_spawnp@@GLIBC_2.15");
HEAPMON_SPAWN(old_posix_spawnp, "posix_spawnp@GLIBC_2.2.5");
#undef HEAPMON_SPAWN

HEAPMON_EXPORT pid_t fork() noexcept {
  found_real();
  return would_reader_block_fork() ? fork_as_if_alone() : real.fork();
}

// The fork that is meant for signal handlers. It runs no pthread_atfork handler.
HEAPMON_EXPORT pid_t _Fork() noexcept { return fork_with_handlers(found_real()._Fork); }

HEAPMON_EXPORT int system(const char* command) {
  prepare_own_environment();
  const ProgramsMask mask;
  return found_real().system(command);
}

HEAPMON_EXPORT FILE* popen(const char* command, const char* direction) {
  prepare_own_environment();
  const ProgramsMask mask;
  return found_real().popen(command, direction);
}

}  // namespace heapmon
