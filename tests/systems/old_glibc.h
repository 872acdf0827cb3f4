// Comes before every test program that is built for another glibc. It fills in what the programs and this machine's C++
// headers use and an older glibc lacks, where that is only a system call or is never called.
#pragma once

#include <features.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// The kernel's headers that come with an old glibc are as old.
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#define SECCOMP_RET_KILL_PROCESS 0x80000000U
#ifndef SYS_execveat
#define SYS_execveat 322
#endif

#if !__GLIBC_PREREQ(2, 25)
static inline void explicit_bzero(void* start, size_t size) {
  while (size > 0) ((volatile char*)start)[--size] = 0;
}
#endif

#if !__GLIBC_PREREQ(2, 27)
static inline int memfd_create(const char* name, unsigned flags) { return (int)syscall(SYS_memfd_create, name, flags); }
#endif

#if !__GLIBC_PREREQ(2, 32)
__BEGIN_DECLS
__attribute__((weak)) char __libc_single_threaded;  // NOLINT(misc-definitions-in-headers): it is weak.
__END_DECLS
#endif

#if !__GLIBC_PREREQ(2, 26)
static inline void* reallocarray(void* old, size_t count, size_t size) {
  size_t bytes = 0;
  return realloc(old, __builtin_mul_overflow(count, size, &bytes) ? (size_t)-1 : bytes);
}
#endif

#if !__GLIBC_PREREQ(2, 34)
static inline void closefrom(int first) {
  for (int descriptor = first; descriptor < 1024; descriptor++) close(descriptor);
}

static inline int execveat(int folder, const char* path, char* const* arguments, char* const* variables, int flags) {
  return (int)syscall(SYS_execveat, folder, path, arguments, variables, flags);
}
#endif

#if !__GLIBC_PREREQ(2, 30)
static inline pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }

__BEGIN_DECLS
int pthread_cond_clockwait(pthread_cond_t*, pthread_mutex_t*, clockid_t, const struct timespec*);
int pthread_mutex_clocklock(pthread_mutex_t*, clockid_t, const struct timespec*);
int pthread_rwlock_clockrdlock(pthread_rwlock_t*, clockid_t, const struct timespec*);
int pthread_rwlock_clockwrlock(pthread_rwlock_t*, clockid_t, const struct timespec*);
__END_DECLS
#endif
