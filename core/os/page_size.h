// On some processors the size of a page is chosen when the kernel is built, so it has to be asked for. Any thread may
// call, even before libc is initialised.
#pragma once

#include <sys/auxv.h>
#include <cstddef>
#include "core/arch/processor.h"
#include "core/base/atomic.h"

namespace heapmon {

[[gnu::visibility("hidden")]] inline constinit size_t known_page_bytes = 0;

inline size_t page_bytes() {
  if constexpr (kSmallestPage == kLargestPage) return kSmallestPage;
  if (load_relaxed(known_page_bytes) == 0) store_relaxed(known_page_bytes, getauxval(AT_PAGESZ));
  return load_relaxed(known_page_bytes);
}

}  // namespace heapmon
