// What the library learns once, as the program starts. It is copied, because programs overwrite their arguments and
// change their environment and folder, and a forked child inherits it.
#pragma once

#include <array>
#include <cstdint>

#include "core/base/fixed_text.h"
#include "core/format/settings.h"
#include "core/os/clock.h"

namespace heapmon {

struct Launch {
  Settings settings;
  uint64_t session;
  uint64_t start_monotonic_ns;
  Ticks ticks;
  // The process that the user started, in any of its images; 0 in a descendant that was never forked from it.
  uint32_t first_pid;
  bool is_enabled;
  // The library started before any other. An old libpthread takes that place for itself.
  bool is_before_libc;
  bool has_last_handler;  // No exit handler need run after the library's own.
  // A seccomp filter is in place, which may kill the process for opening a file or starting another.
  bool is_sandboxed;
  uint64_t root_device, root_inode;
  FixedText<256> program;
  PathText start_folder;
  PathText library_path;
  // HEAPMON_SESSION=..., for descendants.
  FixedText<4200> session_entry;
  // If LD_PRELOAD names the library by a relative path: that entry, and the same with an absolute one.
  PathText relative_preload_entry;
  FixedText<8192> absolute_preload_entry;
  // What %q{} reads until libc has an environment.
  const char* const* first_environment;
};

[[gnu::visibility("hidden")]] extern Launch launch;

// For a preloaded library. Without arguments it finds them on the main stack.
void read_launch(char** arguments = nullptr, char** environment = nullptr);
// The part that a library loaded later needs too.
void describe_program(const char* const* arguments);

// Whether paths mean something else than they did at the start, as after a chroot.
bool has_changed_root();

}  // namespace heapmon
