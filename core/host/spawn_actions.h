// posix_spawn can change the child's folder before it runs the program, and a relative path then starts there. libc has
// no call that reads a list of actions back, so this follows glibc's layout, which has only ever gained new kinds.
#pragma once

#include <spawn.h>

#include <span>

#include "core/base/fixed_text.h"

namespace heapmon {

// Sets `folder` to what must precede a path that is relative to the child's folder; empty if that is the parent's.
inline void folder_after(const posix_spawn_file_actions_t& actions, PathText& folder) {
  constexpr int kChdir = 3;
  constexpr int kFchdir = 4;
  struct Action {
    int kind;
    union {
      const char* path;
      int descriptor;
      std::array<uint64_t, 3> largest;
    };
  };
  folder.cut_to(0);
  const auto count = static_cast<size_t>(actions.__used);
  for (const Action& action : std::span(reinterpret_cast<const Action*>(actions.__actions), count)) {
    if (action.kind == kChdir) (action.path[0] == '/' ? folder.cut_to(0) : folder) << action.path << "/";
    if (action.kind == kFchdir) folder.cut_to(0) << "/proc/self/fd/" << static_cast<uint64_t>(action.descriptor) << "/";
  }
}

}  // namespace heapmon
