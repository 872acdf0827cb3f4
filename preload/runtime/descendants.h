// Tells a new image which session it belongs to, through one more entry in the environment that it is started with.
// An environment without LD_PRELOAD is left alone. Safe in a vfork child: nothing is allocated, and nothing blocks.
#pragma once

#include <alloca.h>

#include <cstddef>

namespace heapmon {

// How many pointers a changed copy needs; 0 if the environment can be used as it is.
size_t room_for_descendant(char* const* environment);
char** copy_for_descendant(char* const* environment, char** room);

template <class Call>
auto with_descendant_environment(char* const* environment, Call call) {
  const size_t room = room_for_descendant(environment);
  return call(room == 0 ? environment
                        : copy_for_descendant(environment, static_cast<char**>(alloca(room * sizeof(char*)))));
}

// For system and popen, which read `environ` inside libc. The change stays.
void prepare_own_environment();

}  // namespace heapmon
