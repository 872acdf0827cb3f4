// Once a program runs without the library, nobody is left to say so. This finds out beforehand, in the process that
// starts it, from the program's file, its environment and the user.
//
// Safe in a vfork child and in a signal handler: nothing is allocated.
#pragma once

#include <fcntl.h>
#include <spawn.h>

#include "core/format/unprofiled.h"

namespace heapmon {

// A program, as an exec or a spawn names it.
struct NextImage {
  const char* path;
  char* const* environment;
  bool searches_path = false;
  int folder = AT_FDCWD;  // With an empty path, the program itself.
  const posix_spawn_file_actions_t* actions = nullptr;
  bool resets_ids = false;        // POSIX_SPAWN_RESETIDS.
  const char* command = nullptr;  // What a shell is given to run.
};

// Once for each image, while its first environment is still intact.
void prepare_for_next_images();

// False if the exec is sure to fail, as most are when a shell searches its path.
bool may_exist(const NextImage& image);

struct Forecast {
  // Its obstacle is `none` if the program will be profiled, is left out by a setting, or will not start.
  format::UnprofiledChild child{};
  bool survives_preload = true;  // If not, it must be started without the library.
};

// It opens files, and needs a shield.
Forecast foresee(const NextImage& image);

}  // namespace heapmon
