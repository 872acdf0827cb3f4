// One build of the library runs on every glibc from 2.17 on. So it may import only what libc.so.6 had then, and
// test_library.py fails if it imports more. What came later, or lay in libpthread or libdl until 2.34, is looked up at
// start-up and called through this table. Depending on those two libraries instead would load them into every program.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <cstdint>

namespace heapmon {

// The newest glibc, as the N of 2.N, whose inner layout heapmon knows. A later one is tested before it is trusted.
inline constexpr unsigned kNewestKnownGlibc = 43;

// A function is null if the process does not have it.
struct Libc {
  unsigned version;  // The N of 2.N. It is 0 if the C library is not glibc, and UINT32_MAX for any other numbering.
  bool is_usable;    // False if heapmon cannot tell which module an address lies in.

  decltype(::pthread_key_create)* pthread_key_create;
  decltype(::pthread_setspecific)* pthread_setspecific;
  decltype(::pthread_attr_setstacksize)* pthread_attr_setstacksize;
  decltype(::pthread_getcpuclockid)* pthread_getcpuclockid;
  decltype(::pthread_detach)* pthread_detach;
  int (*pthread_join)(pthread_t, void**);

  void* (*dlopen)(const char*, int);
  void* (*dlsym)(void*, const char*);
  char* (*dlerror)();
};

[[gnu::visibility("hidden")]] extern Libc libc;

// Once, before the process has a second thread or while the loader's list cannot change.
void find_libc();

// Whether the pthread functions are there. Before 2.34 they may come with any dlopen, so it looks again if need be.
bool find_thread_functions();

// These load libpthread or libdl if the process lacks it, and so take the loader's lock. False if that fails.
bool load_thread_functions();
bool load_loader_functions();

// The description of an errno value, untranslated. Null for an unknown one.
const char* error_text(int error);

}  // namespace heapmon
