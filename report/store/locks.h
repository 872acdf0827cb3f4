// Several processes work on one mapped profile, and tell each other so by locking single bytes of it. These locks show
// across users and pid namespaces, and go away however their holder ends.
#pragma once

#include <cstdint>
#include <string>

namespace heapmon {

enum class LockedByte : uint8_t {
  recording,  // By the library, for as long as its mapping lasts.
  reporting,  // By the command that is writing the reports.
  watched,    // By the watcher, until it has nothing more to do for the profile.
};

// The descriptor must be open for writing. On failure, errno says why.
bool lock_byte(int descriptor, LockedByte byte, bool may_wait);
bool is_byte_locked(int descriptor, LockedByte byte);

// If the process has ended and its watcher is about to finish the profile, waits some seconds for that. The finished
// profile says how the process ended, and has its names.
void await_watcher(const std::string& path);

}  // namespace heapmon
