// Starts a recording: makes the profile's file, describes the process in its header, and lets the Tracker begin.
// One thread calls at a time.
#pragma once

#include <string_view>
#include "core/base/fixed_text.h"

namespace heapmon {

using OnFileFailure = void (*)();  // See Host::on_file_failure.

// Starts a recording with `launch.settings` in an empty file, or in memory if the descriptor is negative.
// Returns 0 or a negative errno value.
int start_recording(int descriptor, std::string_view path, OnFileFailure on_failure);

// The same, in a new file at that path or, if it is taken, at a numbered one.
int start_in_new_file(PathText& path, OnFileFailure on_failure);
// The same, in a file that the watcher makes and names.
int start_in_watchers_file(PathText& path, OnFileFailure on_failure);

}  // namespace heapmon
