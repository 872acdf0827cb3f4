// One build of the library runs on every glibc from 2.17 on. So it may import only what libc.so.6 had then, and
// test_library.py fails if it imports more. What came later, or lay in libpthread or libdl until 2.34, is looked up at
// start-up and called through this table. Depending on those two libraries instead would load them into every program.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

// musl lacks these, and stops a program at a library whose imports it cannot bind. A parent without heapmon in it, such
// as a static one, passes LD_PRELOAD on to any program.
extern "C" {
[[gnu::weak]] int __register_atfork(void (*prepare)(), void (*in_parent)(), void (*in_child)(), void* module);
[[gnu::weak]] int __cxa_at_quick_exit(void (*handler)(), void* module);
[[gnu::weak]] int __sigaction(int number, const struct sigaction* action, struct sigaction* old);
[[gnu::visibility("hidden")]] extern void* __dso_handle;
}
#pragma weak on_exit
#pragma weak fcloseall

namespace heapmon {

// The newest glibc, as the N of 2.N, whose inner layout heapmon knows. A later one is tested before it is trusted.
inline constexpr unsigned kNewestKnownGlibc = 43;

// A function is null if the process does not have it.
struct Libc {
  unsigned version;  // The N of 2.N. It is 0 if the C library is not glibc, and UINT32_MAX for any other numbering.
  // Where a thread's descriptor has `cancelhandling`. 0 if libc does not say, as before 2.34.
  uint32_t thread_flags_offset;
  // The library only passes calls on in a process that has another libc, or an unknown loader.
  bool is_usable;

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
