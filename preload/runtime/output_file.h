// Creates the profile's file. It never opens an existing file, and never follows a link that belongs to someone else.
// One thread calls at a time.
#pragma once

#include "core/base/fixed_text.h"

namespace heapmon {

// Returns a descriptor or a negative errno value, and in either case the path.
int create_profile(PathText& path);

// For a profile whose file was compacted or removed: a new file beside `path`, to be renamed over it.
int create_replacement(const PathText& path, PathText& temporary);
// Removes the CSV files that an ending left beside the profile, when the process turns out to go on.
void remove_reports(const PathText& path);

}  // namespace heapmon
