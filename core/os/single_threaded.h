// Many precautions are needed only once a process has had a second thread. glibc says whether it has in a variable
// since 2.32, and before that only in each thread's descriptor. Any thread may call; nothing blocks.
#pragma once

#include <pthread.h>

#include <cstdint>

#include "core/base/atomic.h"

namespace heapmon {

// glibc's __libc_single_threaded, once core/host/libc.cpp has found it.
[[gnu::visibility("hidden")]] inline constinit const char* single_threaded_variable = nullptr;

// As pthread_self, which before glibc 2.28 returns 0 in a program that has not loaded libpthread.
inline pthread_t own_thread() {
  const pthread_t self = pthread_self();
  return self != 0 ? self : reinterpret_cast<pthread_t>(__builtin_thread_pointer());
}

// The descriptor's `header.multiple_threads`. Null if there is no descriptor.
inline int* multiple_threads_field() {
  const pthread_t self = pthread_self();
  // Where the thread pointer leads to the descriptor, three pointers come first.
  const bool has_pointers = self == reinterpret_cast<pthread_t>(__builtin_thread_pointer());
  return self != 0 ? reinterpret_cast<int*>(self + (has_pointers ? 3 * sizeof(void*) : 0)) : nullptr;
}

inline bool is_single_threaded() {
  if (const char* variable = load_relaxed(single_threaded_variable)) return load_relaxed(*variable) != 0;
  const int* field = multiple_threads_field();
  return field == nullptr || load_relaxed(*field) == 0;
}

}  // namespace heapmon
