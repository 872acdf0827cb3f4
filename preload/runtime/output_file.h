// Creates the profile's file. It never writes to, replaces or removes a file that is not heapmon's, and never follows a
// link that belongs to someone else. One thread calls at a time.
#pragma once

#include "core/base/fixed_text.h"

namespace heapmon {

// Gives the path that the settings ask for, and makes its folders. Returns 0 or a negative errno value, which is
// -ENODEV if they name a device, such as /dev/null.
int choose_profile_path(PathText& path);
int make_folders_for(const PathText& path);

// If that path starts in a working folder that cannot be written, this gives the same path in a private temporary
// folder, which the processes of a run share.
enum class SpareFolder : uint8_t { none, made, found };
SpareFolder choose_spare_path(PathText& path);

// A profile starts as a hidden draft, so that one killed at any instant is either whole or not there.
// Returns a descriptor or a negative errno value.
int create_beside(const PathText& path, PathText& draft);
// Gives the draft that path or, if it is taken, a numbered one. Returns 0 or a negative errno value.
int publish(const PathText& draft, PathText& path);
// Does both at once, with no draft.
int create_in_place(PathText& path);

// Removes the CSV files that an ending left beside the profile, when the process turns out to go on.
void remove_reports(const PathText& path);
// Puts the draft where that ending left a compact profile, or nothing. The compact one is the reading from which the
// next interval starts, and is kept as that. Returns 0 or a negative errno value.
int replace_finished_profile(const PathText& draft, const PathText& path);

}  // namespace heapmon
