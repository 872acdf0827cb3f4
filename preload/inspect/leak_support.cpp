#include "preload/inspect/leak_support.h"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/os/deadline.h"

namespace heapmon::inspect {
namespace {

// Larger blocks are mostly fresh pages, and often stay untouched.
constexpr size_t kMostWipedBytes = 256 * 1024;

constinit std::atomic<int> resizes{0};
constinit std::atomic<bool> is_scanning{false};

}  // namespace

void wipe_stale_pointers(void* block, size_t size) {
  if (block == nullptr) return;
  auto* words = static_cast<uintptr_t*>(block);
  // A store would make an untouched page resident.
  for (size_t i = 0; i < std::min(size, kMostWipedBytes) / sizeof(uintptr_t); ++i) {
    if (words[i] != 0) words[i] = 0;
  }
}

ResizeGuard::ResizeGuard() {
  for (++resizes; is_scanning; ++resizes) {
    --resizes;
    while (is_scanning) sleep_microseconds(1000);
  }
}

ResizeGuard::~ResizeGuard() { --resizes; }

ResizeBarrier::ResizeBarrier() {
  is_scanning = true;
  const Deadline deadline(2000 * kMillisecond);
  while (!(is_quiet_ = resizes <= 0) && deadline.wait()) {
  }
}

ResizeBarrier::~ResizeBarrier() { is_scanning = false; }

void forget_resizes() {
  resizes = 0;
  is_scanning = false;
}

}  // namespace heapmon::inspect
