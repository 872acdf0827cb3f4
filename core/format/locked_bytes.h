// Several processes work on one mapped profile, and tell each other so by locking single bytes of it. These locks show
// across users and pid namespaces, and go away however their holder ends.
#pragma once

#include <fcntl.h>

#include <cstdint>

namespace heapmon {

enum class LockedByte : uint8_t {
  recording,  // By the library, for as long as its mapping lasts.
  reporting,  // By the command that is writing the reports.
  watched,    // By the watcher, until it has nothing more to do for the profile.
  measuring,  // By the library at exit, while it has started the command but has yet to write Header::resident.
};

inline struct flock range_of(LockedByte byte, short type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_start = static_cast<off_t>(byte);
  lock.l_len = 1;
  return lock;
}

}  // namespace heapmon
