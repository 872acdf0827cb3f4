/* The C API of the heapmon heap profiler.
 *
 * There is nothing to link. Each function looks for the library when it is first called, and without the library it
 * does nothing: it returns 0 if it answers yes or no, and -ENOSYS if it can fail.
 *
 * Those that can fail return 0, or a count, or a negative errno value: -ESHUTDOWN after heapmon_close() and in a
 * process that is not profiled. Any thread may call any of them, but not from a signal handler. */
#ifndef HEAPMON_H
#define HEAPMON_H

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <stdint.h>

struct heapmon_summary {
  uint64_t allocations, total_bytes, live_allocations, live_bytes, peak_bytes;
};

enum heapmon_grouping { HEAPMON_BY_MODULE, HEAPMON_BY_SITE, HEAPMON_BY_THREAD, HEAPMON_BY_SCOPE };

struct heapmon_group {
  char name[472];                 /* A site is "function (file:line)". */
  struct heapmon_summary summary; /* peak_bytes is the group's share of the whole heap's peak. */
};

enum heapmon_call {
  HEAPMON_CALL_MALLOC,
  HEAPMON_CALL_CALLOC,
  HEAPMON_CALL_REALLOC,
  HEAPMON_CALL_MEMALIGN, /* And the other aligned forms. */
  HEAPMON_CALL_FREE,
  HEAPMON_CALL_NEW,
  HEAPMON_CALL_DELETE,
  HEAPMON_CALLS
};

struct heapmon_call_counters {
  uint64_t calls, nanoseconds, bytes;
};

struct heapmon_scope_counters {
  uint64_t calls, nanoseconds;
  struct heapmon_call_counters by_call[HEAPMON_CALLS];
};

struct heapmon_statistic {
  const char* name; /* As in the JSON report. */
  uint64_t value;
};

enum heapmon_detail { HEAPMON_FUNCTIONS, HEAPMON_LINES };

/* What is unknown is empty, or 0. */
struct heapmon_frame {
  const char *function, *file, *module;
  uint64_t offset; /* In the module; the address itself in generated code. */
  uint32_t line;
  int is_inlined; /* Into the frame that follows. */
};

enum heapmon_stack_state { HEAPMON_STACK_WHOLE, HEAPMON_STACK_TRUNCATED, HEAPMON_STACK_NO_ANSWER };

struct heapmon_thread {
  const char* name;
  const struct heapmon_frame* frames; /* Innermost first. */
  size_t frame_count;
  int id;
  int state; /* A heapmon_stack_state. */
};

struct heapmon_threads {
  const struct heapmon_thread* threads;
  size_t count;
  size_t mapped_bytes;
};

#ifdef HEAPMON_BUILDING_LIBRARY
#define HEAPMON_FUNCTION(name, parameters, arguments, without) \
  extern "C" __attribute__((visibility("default"))) int name parameters;
#define HEAPMON_PROCEDURE(name, parameters, arguments) \
  extern "C" __attribute__((visibility("default"))) void name parameters;
#else

/* `found` holds null at first, then the function or, if there is none, its own address. */
static __inline__ int heapmon_find_(const char* name, void** found, void* function) {
  void* address = __atomic_load_n(found, __ATOMIC_RELAXED);
  if (!address) {
    const int saved_errno = errno;
    address = dlsym(NULL, name); /* NOLINT(modernize-use-nullptr): this is C too. */
    if (!address) {
      dlerror();
      address = found;
    }
    errno = saved_errno;
    __atomic_store_n(found, address, __ATOMIC_RELAXED);
  }
  __builtin_memcpy(function, &address, sizeof address);
  return address != found;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations. */
#define HEAPMON_FUNCTION(name, parameters, arguments, without)                     \
  static __inline__ int name parameters {                                          \
    static void* found;                                                            \
    int(*function) parameters;                                                     \
    return heapmon_find_(#name, &found, &function) ? function arguments : without; \
  }
/* Inlined, and not ended by a jump, so that the library sees the caller's own line. */
#define HEAPMON_PROCEDURE(name, parameters, arguments)                    \
  static __inline__ __attribute__((always_inline)) void name parameters { \
    static void* found;                                                   \
    void(*function) parameters;                                           \
    if (heapmon_find_(#name, &found, &function)) function arguments;      \
    __asm__ __volatile__("");                                             \
  }
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

/* clang-format off */
HEAPMON_FUNCTION(heapmon_is_loaded, (void), (), 0)

/* Only what is allocated while collecting is tracked. A tracked block that is freed during a pause stops being live. */
HEAPMON_FUNCTION(heapmon_set_collecting, (int on), (on), -ENOSYS)
HEAPMON_FUNCTION(heapmon_is_collecting, (void), (), 0)

/* Whether anything has been recorded since the start or the last clear. */
HEAPMON_FUNCTION(heapmon_has_data, (void), (), 0)

/* Zeroes every figure. Freeing a block from before then changes nothing. */
HEAPMON_FUNCTION(heapmon_clear, (void), (), -ENOSYS)

/* Writes the reports, ends heapmon's thread and releases its data, for good. */
HEAPMON_FUNCTION(heapmon_close, (void), (), -ENOSYS)

/* Counts every call that has returned, on any thread. */
HEAPMON_FUNCTION(heapmon_take_summary, (struct heapmon_summary *out), (out), -ENOSYS)

/* The same by group, most total bytes first. Returns how many groups there are, and stores as many as fit. Symbols are
 * read by the heapmon command, so this takes some milliseconds. */
HEAPMON_FUNCTION(heapmon_take_groups, (enum heapmon_grouping by, struct heapmon_group *out, size_t capacity),
                 (by, out, capacity), -ENOSYS)

/* Every thread's stack, now. A thread that runs has `timeout_ms` to answer; 0 is one second. The result is a copy,
 * outside the heap, that lasts until it is released. Symbols are read by the heapmon command. */
HEAPMON_FUNCTION(heapmon_take_threads, (enum heapmon_detail by, unsigned timeout_ms, struct heapmon_threads *out),
                 (by, timeout_ms, out), -ENOSYS)
HEAPMON_PROCEDURE(heapmon_release_threads, (struct heapmon_threads *sample), (sample))

/* Writes the CSV files as they would be if the program ended now. */
HEAPMON_FUNCTION(heapmon_report_now, (void), (), -ENOSYS)

/* Scopes belong to the calling thread. When they nest, the outermost one is charged. The name is copied. */
HEAPMON_PROCEDURE(heapmon_scope_begin, (const char *name), (name))
HEAPMON_PROCEDURE(heapmon_scope_end, (void), ())

/* Summed over all threads. -ENOENT for a name that has not been used. */
HEAPMON_FUNCTION(heapmon_take_scope, (const char *name, struct heapmon_scope_counters *out), (name, out), -ENOSYS)

/* For an allocator of the program's own. Its blocks are reported under `--kind pool`, apart from the heap. */
HEAPMON_PROCEDURE(heapmon_pool_allocated, (const void *block, size_t size), (block, size))
HEAPMON_PROCEDURE(heapmon_pool_freed, (const void *block), (block))

/* heapmon's own counters. Returns how many there are, and stores as many as fit. */
HEAPMON_FUNCTION(heapmon_take_statistics, (struct heapmon_statistic *out, size_t capacity), (out, capacity), -ENOSYS)
HEAPMON_FUNCTION(heapmon_reset_statistics, (void), (), -ENOSYS)
/* clang-format on */

#if defined(__cplusplus) && !defined(HEAPMON_BUILDING_LIBRARY)
namespace heapmon {

/* A scope that lasts as long as this object. */
class ScopeGuard {
 public:
  explicit ScopeGuard(const char* name) { heapmon_scope_begin(name); }
  ~ScopeGuard() { heapmon_scope_end(); }
  ScopeGuard(const ScopeGuard&) = delete;
  ScopeGuard& operator=(const ScopeGuard&) = delete;
};

/* Turns collection on or off, for all threads, and puts it back as it was. */
class CollectingGuard {
 public:
  explicit CollectingGuard(bool on) : was_on_(heapmon_is_collecting()) { heapmon_set_collecting(on ? 1 : 0); }
  ~CollectingGuard() { heapmon_set_collecting(was_on_); }
  CollectingGuard(const CollectingGuard&) = delete;
  CollectingGuard& operator=(const CollectingGuard&) = delete;

 private:
  int was_on_;
};

} /* namespace heapmon */
#endif

#endif
