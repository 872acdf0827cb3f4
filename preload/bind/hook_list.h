// The one list of the functions that the library stands in for. Their pointers in real.h and their redirections
// in install.cpp are made from it, so a new hook is a line here and its definition in preload/hooks.
#pragma once

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

// X(result, name, parameters)
#define HEAPMON_ALLOCATOR_HOOKS(X)                     \
  X(void*, malloc, (size_t))                           \
  X(void*, calloc, (size_t, size_t))                   \
  X(void*, realloc, (void*, size_t))                   \
  X(void*, reallocarray, (void*, size_t, size_t))      \
  X(void, free, (void*))                               \
  X(void, free_sized, (void*, size_t))                 \
  X(void, free_aligned_sized, (void*, size_t, size_t)) \
  X(int, posix_memalign, (void**, size_t, size_t))     \
  X(void*, aligned_alloc, (size_t, size_t))            \
  X(void*, memalign, (size_t, size_t))                 \
  X(void*, valloc, (size_t))                           \
  X(void*, pvalloc, (size_t))

#define HEAPMON_PROCESS_HOOKS(X)                                                                                    \
  X(int, pthread_create, (pthread_t*, const pthread_attr_t*, void* (*)(void*), void*))                              \
  X(int, thrd_create, (thrd_t*, thrd_start_t, void*))                                                               \
  X(int, pthread_setname_np, (pthread_t, const char*))                                                              \
  X(int, prctl, (int, ...))                                                                                         \
  X(long, syscall, (long, ...))                                                                                     \
  X(int, unshare, (int))                                                                                            \
  X(int, setns, (int, int))                                                                                         \
  X(void*, mmap, (void*, size_t, int, int, int, off_t))                                                             \
  X(void*, mmap64, (void*, size_t, int, int, int, off64_t))                                                         \
  X(int, munmap, (void*, size_t))                                                                                   \
  X(void*, mremap, (void*, size_t, size_t, int, ...))                                                               \
  X(void*, sbrk, (intptr_t))                                                                                        \
  X(int, brk, (void*))                                                                                              \
  X(int, mlockall, (int))                                                                                           \
  X(int, capset, (void*, const void*))                                                                              \
  X(int, sigaction, (int, const struct sigaction*, struct sigaction*))                                              \
  X(sighandler_t, signal, (int, sighandler_t))                                                                      \
  X(sighandler_t, __sysv_signal, (int, sighandler_t))                                                               \
  X(int, sigprocmask, (int, const sigset_t*, sigset_t*))                                                            \
  X(int, pthread_sigmask, (int, const sigset_t*, sigset_t*))                                                        \
  X(void, longjmp, (__jmp_buf_tag*, int))                                                                           \
  X(void, _longjmp, (__jmp_buf_tag*, int))                                                                          \
  X(void, siglongjmp, (__jmp_buf_tag*, int))                                                                        \
  X(void, __longjmp_chk, (__jmp_buf_tag*, int))                                                                     \
  X(int, setcontext, (const ucontext_t*))                                                                           \
  X(pid_t, fork, ())                                                                                                \
  X(pid_t, _Fork, ())                                                                                               \
  X(int, dlclose, (void*))                                                                                          \
  X(void, _exit, (int))                                                                                             \
  X(void, _Exit, (int))                                                                                             \
  X(void, quick_exit, (int))                                                                                        \
  X(int, fclose, (FILE*))                                                                                           \
  X(int, daemon, (int, int))                                                                                        \
  X(int, execve, (const char*, char* const*, char* const*))                                                         \
  X(int, execv, (const char*, char* const*))                                                                        \
  X(int, execvp, (const char*, char* const*))                                                                       \
  X(int, execvpe, (const char*, char* const*, char* const*))                                                        \
  X(int, execl, (const char*, const char*, ...))                                                                    \
  X(int, execle, (const char*, const char*, ...))                                                                   \
  X(int, execlp, (const char*, const char*, ...))                                                                   \
  X(int, fexecve, (int, char* const*, char* const*))                                                                \
  X(int, execveat, (int, const char*, char* const*, char* const*, int))                                             \
  X(int, posix_spawn,                                                                                               \
    (pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, char* const*, char* const*)) \
  X(int, posix_spawnp,                                                                                              \
    (pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, char* const*, char* const*)) \
  X(int, pidfd_spawn,                                                                                               \
    (int*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, char* const*, char* const*))   \
  X(int, pidfd_spawnp,                                                                                              \
    (int*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, char* const*, char* const*))   \
  X(int, system, (const char*))                                                                                     \
  X(FILE*, popen, (const char*, const char*))                                                                       \
  X(int, __libc_start_main, (void*, int, char**, void*, void*, void*, void*))

// Of the above, those that libc has in two versions that behave differently. A program must get the one that it was
// linked with. exports.map has a node for each version.
#define HEAPMON_VERSIONED_HOOKS(X) X(posix_spawn) X(posix_spawnp) X(quick_exit)

// Those that an old glibc has in libpthread alone.
#define HEAPMON_LIBPTHREAD_HOOKS(X) X(pthread_create) X(thrd_create) X(pthread_setname_np) X(pthread_sigmask)

namespace heapmon {

// The 20 replaceable forms of operator new and operator delete.
inline constexpr std::array<std::string_view, 20> kOperatorNames{
    "_Znwm",
    "_Znam",
    "_ZnwmRKSt9nothrow_t",
    "_ZnamRKSt9nothrow_t",
    "_ZnwmSt11align_val_t",
    "_ZnamSt11align_val_t",
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_ZnamSt11align_val_tRKSt9nothrow_t",
    "_ZdlPv",
    "_ZdaPv",
    "_ZdlPvm",
    "_ZdaPvm",
    "_ZdlPvRKSt9nothrow_t",
    "_ZdaPvRKSt9nothrow_t",
    "_ZdlPvSt11align_val_t",
    "_ZdaPvSt11align_val_t",
    "_ZdlPvmSt11align_val_t",
    "_ZdaPvmSt11align_val_t",
    "_ZdlPvSt11align_val_tRKSt9nothrow_t",
    "_ZdaPvSt11align_val_tRKSt9nothrow_t",
};

#define HEAPMON_COUNT(result, name, parameters) +1  // NOLINT(bugprone-macro-parentheses): a term of the sum.
inline constexpr size_t kHookCount =
    kOperatorNames.size() HEAPMON_ALLOCATOR_HOOKS(HEAPMON_COUNT) HEAPMON_PROCESS_HOOKS(HEAPMON_COUNT);
#undef HEAPMON_COUNT

}  // namespace heapmon

#define HEAPMON_EXPORT extern "C" [[gnu::visibility("default")]]

// Exports the function `heapmon_versioned_FUNCTION` as "name@OLD_VERSION" or "name@@CURRENT_VERSION".
#define HEAPMON_EXPORT_AS(function, symbol) asm(".symver heapmon_versioned_" #function ", " symbol)
