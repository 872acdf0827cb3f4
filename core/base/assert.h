// A broken invariant inside the profiled program usually shows much later, as a wrong number or a crash elsewhere.
// HEAPMON_ASSERT(condition) stops at the cause instead, but only in the checked build that the tests run, which defines
// HEAPMON_CHECKED. In any other build the condition is compiled, so that it cannot go stale, and never evaluated.
//
// The standard assert does not serve, because it allocates while it formats its message.
#pragma once

#ifdef HEAPMON_CHECKED

#include <unistd.h>

namespace heapmon {

// Takes no lock and allocates nothing, so it is safe in a hook and in a signal handler.
[[noreturn, gnu::cold, gnu::noinline]] inline void fail_assertion(const char* message, size_t size) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message, size);
  __builtin_trap();
}

}  // namespace heapmon

#define HEAPMON_QUOTE(text) #text
#define HEAPMON_AT_LINE(line) "heapmon: " __FILE__ ":" HEAPMON_QUOTE(line)
#define HEAPMON_FAIL(message) ::heapmon::fail_assertion(message, sizeof(message) - 1)
#define HEAPMON_ASSERT(...) \
  ((__VA_ARGS__) ? void() : HEAPMON_FAIL(HEAPMON_AT_LINE(__LINE__) ": assertion failed: " #__VA_ARGS__ "\n"))

#else

#define HEAPMON_ASSERT(...) static_cast<void>(false && (__VA_ARGS__))

#endif
