// After mlockall(MCL_FUTURE) the kernel locks every new mapping, fills it with pages and charges it to the program's
// limit on locked memory. heapmon's tables are large and sparse, so they would use up that limit, and the program's own
// malloc would fail. All of heapmon's larger mappings are made here, where they are kept unlocked. Any thread may call.
#pragma once

#include <sys/mman.h>

#include "core/os/page_size.h"
#include "core/os/system_calls.h"

namespace heapmon {

[[gnu::visibility("hidden")]] inline constinit bool may_lock_new_mappings = false;

// Maps readable and writable memory, at `place` if that is not null. Returns its start or a negative errno value.
inline long map_unlocked(void* place, size_t bytes, int flags, int descriptor = -1, uint64_t offset = 0) {
  constexpr int kReadWrite = PROT_READ | PROT_WRITE;
  if (load_relaxed(may_lock_new_mappings)) {
    // One page is charged for a moment. A mapping that is unlocked stays so as it grows.
    const long page = system_call(SYS_mmap, nullptr, page_bytes(), kReadWrite, flags, descriptor, offset);
    if (page < 0) return page;
    system_call(SYS_munlock, page, page_bytes());
    const int how = MREMAP_MAYMOVE | (place != nullptr ? MREMAP_FIXED : 0);
    const long start = system_call(SYS_mremap, page, page_bytes(), bytes, how, place);
    if (start >= 0) return start;
    system_call(SYS_munmap, page, page_bytes());
  }
  return system_call(SYS_mmap, place, bytes, kReadWrite, flags | (place != nullptr ? MAP_FIXED : 0), descriptor,
                     offset);
}

inline long map_private(size_t bytes) {
  return map_unlocked(nullptr, bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
}

}  // namespace heapmon
