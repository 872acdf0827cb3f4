// A server appends to its intervals file for months, which must not fill the disk. So a file that is full is compressed
// into NAME.1.csv.gz, the earlier archives move up by one number, and the oldest is dropped.
//
// A name that holds a file which heapmon did not write is passed over. One process works on a file at a time.
#pragma once

#include <cstdint>
#include <string>

#include "core/format/companion_files.h"

namespace heapmon {

inline constexpr int64_t kFullFileBytes = int64_t{4} << 20;

// Copies the file at `path` into the newest archive. The caller then starts the file afresh. Throws Error.
void archive_file(const std::string& path, const format::Companion& file);

void remove_archives(const std::string& path, const format::Companion& file);

}  // namespace heapmon
