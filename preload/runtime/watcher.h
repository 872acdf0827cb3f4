// A process that is killed cannot write its reports, and one that has left its user or its root folder may not be able
// to. The watcher does that for them. It is one process for the whole tree: see report/watch/watcher.h.
//
// These functions are the library's side. They fail harmlessly if there is no watcher, or if a seccomp filter may
// forbid their calls, and the caller then does what it can by itself. One thread calls at a time; they may block.
#pragma once

#include <optional>

#include "core/base/fixed_text.h"
#include "core/format/watch_protocol.h"

namespace heapmon {

// Tells the watcher which file this process records into. A first process starts the watcher.
void announce_profile();

// For a process that cannot make its profile. Returns a descriptor, or a negative errno value.
int create_through_watcher(PathText& path);

// Whether a new image of this process, with these settings, could do that. Any thread may call.
bool would_watcher_create(const Settings& settings);

// Whether the reports can be left to the watcher. One that was killed goes unnoticed if the process may not connect.
bool is_still_watched();

// Whether the process runs as another user than its watcher, whose files it may be unable to write.
bool is_watched_by_another_user();

// Has the watcher take the step, and returns what run_command() would. Nothing if no watcher took it on.
std::optional<int> ask_watcher(format::WatchStep step, bool is_quiet = false);

// For a process that is left without a reader thread. Passes its intervals to the watcher, or says that they stop.
void give_up_intervals(std::string_view cause);

}  // namespace heapmon
