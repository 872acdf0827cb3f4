// Takes and tests the locks on a mapped profile: see core/format/locked_bytes.h.
#pragma once

#include <string>

#include "core/format/locked_bytes.h"

namespace heapmon {

// The descriptor must be open for writing. On failure, errno says why.
bool lock_byte(int descriptor, LockedByte byte, bool may_wait);
bool is_byte_locked(int descriptor, LockedByte byte);

// If the process has ended and its watcher is about to finish the profile, waits some seconds for that. The finished
// profile says how the process ended, and has its names.
void await_watcher(const std::string& path);

}  // namespace heapmon
