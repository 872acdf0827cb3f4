// Creates the profile's file. It never opens an existing file, and never follows a link that belongs to someone else.
// One thread calls at a time.
#pragma once

#include "core/base/fixed_text.h"

namespace heapmon {

// A profile starts as a hidden draft, so that one killed at any instant is either whole or not there.
// Returns a descriptor or a negative errno value, and in either case the path that the settings ask for.
int create_draft(PathText& path, PathText& draft);
// The same, for a profile whose file was compacted or removed.
int create_beside(const PathText& path, PathText& draft);
// Gives the draft that path or, if it is taken, a numbered one. Returns 0 or a negative errno value.
int publish(const PathText& draft, PathText& path);

// Removes the CSV files that an ending left beside the profile, when the process turns out to go on.
void remove_reports(const PathText& path);

}  // namespace heapmon
