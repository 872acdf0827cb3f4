// The library's start-up.
#include "core/host/libc.h"
#include "core/host/nameless_files.h"
#include "core/os/sandbox.h"
#include "core/os/shield.h"
#include "preload/bind/install.h"
#include "preload/bind/real.h"
#include "preload/bind/redirect.h"
#include "preload/hooks/intercept.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/reader.h"
#include "preload/runtime/reference_unwinder.h"
#include "preload/runtime/session.h"
#include "preload/runtime/startup.h"
#include "preload/runtime/this_thread.h"

namespace heapmon {
namespace {

// The library is linked to be initialised first, even before libc, so that its exit handlers run last. It must not
// call the real allocator yet: jemalloc would start without its environment.
[[gnu::constructor]] void load(int /*count*/, char** arguments, char** environment) {
  if (!is_preloaded()) return;
  const KnownFilters known;
  found_real();  // It looks for a seccomp filter, which must come before a shield's system calls.
  {
    const OwnWork own_work;
    shielded([&] {
      // Only glibc passes them to a constructor.
      libc.version != 0 ? prepare_library(arguments, environment) : prepare_library();
      if (session != nullptr) prepare_threads();
    });
  }
  // A descendant that never allocates needs no file, unless it may allocate unseen.
  if (launch.first_pid != 0 || real.gaps != 0) resting_recorder();
}

// Thread-local destructors are the first thing that exit runs.
void exit_begins(void* /*unused*/) {
  if (!is_own_recording() || launch.is_sandboxed) return;
  keep_standard_error();
  // libc is about to free the entry that it allocated for us.
  if (const Recording recording{}) recording->expect_unknown_free();
}

// Before glibc 2.34 a program may start without libpthread.
void follow_threads_library() {
  if (real.is_preloaded && find_late_functions()) match_exports_to_libc();
}

void load_threads_library() {
  if (real.pthread_create != nullptr) return;
  const OwnWork own_work;
  load_thread_functions();
  follow_threads_library();
  prepare_threads();
}

void before_main() {
  if (session == nullptr) return;
  load_reference_unwinder();
  if (launch.settings.interval_ms != 0 && resting_recorder() != nullptr) {
    load_threads_library();
    start_reader();
  }
  if (is_own_recording() && session->is_first) {
    const OwnWork own_work;
    // glibc 2.17 has no thread-local destructors.
    const auto at_thread_exit = reinterpret_cast<int (*)(void (*)(void*), void*, void*)>(
        find_definition(LoadedObject::first(), "__cxa_thread_atexit_impl"));
    if (at_thread_exit != nullptr) at_thread_exit(exit_begins, nullptr, &__dso_handle);
  }
}

}  // namespace

void note_new_modules() {
  const uint32_t gaps = shielded([] {
    if (real.pthread_create == nullptr || !find_thread_functions()) follow_threads_library();
    hold_nameless_files();
    return hook_new_modules();
  });
  if (gaps == 0) return;
  real.gaps |= gaps;
  if (const Recording recording{}) recording->tracker().tables.profile.note_gap(static_cast<format::Gap>(gaps));
}

// The first moment at which libc and every library are initialised.
HEAPMON_EXPORT int __libc_start_main(void* main, int count, char** arguments, void* init, void* fini, void* loader_fini,
                                     void* stack_end) {
  found_real();
  before_main();
  return real.__libc_start_main(main, count, arguments, init, fini, loader_fini, stack_end);
}

// Without this AddressSanitizer ends the program, because another library was loaded before it.
HEAPMON_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }

// The loader's frees tell of an unload sooner, but only if they reach our hook directly.
HEAPMON_EXPORT int dlclose(void* handle) noexcept {
  record_early_events();
  const int result = found_real().dlclose(handle);
  if (holds_nameless_files()) shielded(release_nameless_files);
  if (!is_recording_started()) return result;
  if (const Recording recording{}) recording->tracker().note_possible_unload();
  return result;
}

}  // namespace heapmon
