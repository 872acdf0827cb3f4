// The timeline records the process's resident size, which comes from /proc. Opening a file could race with the program
// for a descriptor, so only the reader, or a thread that is alone, takes a fresh reading. Any thread may call.
#pragma once

#include <cstdint>
#include "core/os/proc_files.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/session.h"

namespace heapmon {

inline uint64_t resident_size() {
  if (launch.is_sandboxed) return 0;
  if (own_tid() == load_relaxed(session->reader.tid) || !session->tracker.is_threaded()) {
    if (const auto bytes = read_resident_bytes("/proc/thread-self")) store_relaxed(session->resident_bytes, *bytes);
  }
  return load_relaxed(session->resident_bytes);
}

}  // namespace heapmon
