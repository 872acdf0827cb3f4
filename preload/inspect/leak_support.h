// What the hooks do for the leak scan, only when it was asked for. Any thread may call these.
#pragma once

#include <cstddef>

namespace heapmon::inspect {

// Clears a block that is not yet initialised: the pointers that its last owner left in it would hide leaks.
void wipe_stale_pointers(void* block, size_t size);

// Held across a realloc, during which a block's contents are in no tracked block. It waits while a scan runs, so
// it must be taken before the thread starts recording.
class ResizeGuard {
 public:
  ResizeGuard();
  ResizeGuard(const ResizeGuard&) = delete;
  ResizeGuard& operator=(const ResizeGuard&) = delete;
  ~ResizeGuard();
};

// Held by the scan: lets the reallocs under way finish, and makes new ones wait.
class ResizeBarrier {
 public:
  ResizeBarrier();
  ResizeBarrier(const ResizeBarrier&) = delete;
  ResizeBarrier& operator=(const ResizeBarrier&) = delete;
  ~ResizeBarrier();

  // False if one did not finish in time, as when a signal handler interrupted it to exit.
  [[nodiscard]] bool is_quiet() const { return is_quiet_; }

 private:
  bool is_quiet_;
};

// In a forked child, where the parent's other threads will never finish theirs.
void forget_resizes();

}  // namespace heapmon::inspect
