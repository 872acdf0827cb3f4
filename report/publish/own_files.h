// heapmon never replaces a file that it did not write. It keeps no list of what it wrote, since files are copied and
// outlive a release, so it recognises them: by their content, or by the seal that write_result() leaves.
#pragma once

#include <string>

#include "core/format/companion_files.h"
#include "report/support/output.h"

namespace heapmon {

// The first of the companion's names that is free or holds heapmon's own file. Throws Error if there is none.
// `may_be_emptied` is for a file that heapmon has written before, and that log rotation may have emptied since.
std::string companion_path(const std::string& prefix, const format::Companion& file, bool may_be_emptied = false);

// The name under which heapmon's own file is there; empty if it is not.
std::string existing_companion(const std::string& prefix, const format::Companion& file);

// Writes the companion whole, under that name as it is once the content is ready. Returns the name.
std::string replace_companion(const std::string& prefix, const format::Companion& file, const Writer& write,
                              unsigned mode = 0666);

// For `-o FILE`: write_result(), unless that would replace a file that is neither empty nor heapmon's.
void write_chosen_file(const std::string& path, const Writer& write);

}  // namespace heapmon
