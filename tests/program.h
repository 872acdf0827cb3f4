// What the C and C++ programs of the tests share.
#pragma once

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline, disable_tail_calls))
#else
#define OPAQUE __attribute__((noinline, noipa))
#endif

// A function that keeps its own frame and its plain name.
#ifdef __cplusplus
#define MARKER extern "C" OPAQUE
#else
#define MARKER OPAQUE
#endif

// The optimiser must assume that the value is used here, so it keeps the allocation and makes no tail call.
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

#define CHECK(condition) check_line(!!(condition), __LINE__, #condition)

// NOLINTBEGIN(bugprone-macro-parentheses): these are definitions, not products.
// Defines `void* name(size_t size)`, whose frame is the caller of `call`.
#define SITE_CALLING(name, call)   \
  MARKER void* name(size_t size) { \
    void* block = call;            \
    KEEP(block);                   \
    return block;                  \
  }
#define SITE(name) SITE_CALLING(name, malloc(size))

// Defines `void* name(void* old, size_t size)` likewise.
#define RESIZING_SITE(name, call)             \
  MARKER void* name(void* old, size_t size) { \
    void* block = call;                       \
    KEEP(block);                              \
    return block;                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

static inline void check_line(int holds, int line, const char* condition) {
  if (holds) return;
  dprintf(STDERR_FILENO, "line %d: failed: %s\n", line, condition);
  _exit(1);
}

// Allocates `count` blocks from a site, and frees all but the first.
static inline void keep_one_of(int count, void* (*site)(size_t), size_t size) {
  for (int i = 0; i < count; i++) {
    void* block = site(size);
    if (i > 0) free(block);
  }
}

// Writes the executable's path, followed by `suffix`, into PATH_MAX bytes.
static inline char* own_path(char* path, const char* suffix) {
  const ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);
  CHECK(length > 0);
  snprintf(path + length, PATH_MAX - length, "%s", suffix);
  return path;
}

// Waits for a child, which must exit rather than be killed.
static inline int exit_status_of(pid_t child) {
  int status = 0;
  CHECK(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
  return WEXITSTATUS(status);
}
