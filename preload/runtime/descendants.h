// Tells a new image which session it belongs to, through one more entry in the environment that it is started with.
// An environment without LD_PRELOAD is left alone. Safe in a vfork child: nothing is allocated, and nothing blocks.
#pragma once

#include <alloca.h>

#include <cstddef>
#include <string_view>

namespace heapmon {

bool is_library_name(std::string_view name);
// The item of LD_PRELOAD that names the library; empty if there is none.
std::string_view preloaded_library_in(const char* const* environment);

// How many pointers a changed copy needs; 0 if the environment can be used as it is.
size_t room_for_descendant(char* const* environment);
char** copy_for_descendant(char* const* environment, char** room);

// How many bytes a copy without the library needs.
size_t room_without_library(char* const* environment);
char** copy_without_library(char* const* environment, void* room);

// A loader other than glibc's would stop the program at the library, so `keeps_library` may be false.
template <class Call>
auto with_descendant_environment(char* const* environment, bool keeps_library, Call call) {
  if (!keeps_library && !preloaded_library_in(environment).empty()) {
    return call(copy_without_library(environment, alloca(room_without_library(environment))));
  }
  const size_t room = room_for_descendant(environment);
  return call(room == 0 ? environment
                        : copy_for_descendant(environment, static_cast<char**>(alloca(room * sizeof(char*)))));
}

// For system and popen, which read `environ` inside libc. The change stays.
void prepare_own_environment();

}  // namespace heapmon
