#include "preload/bind/jemalloc_hooks.h"

#include <algorithm>

#include "preload/hooks/intercept.h"

namespace heapmon::jemalloc_hooks {

using format::Call;

void* mallocx(size_t size, int flags) {
  return allocate<Manner{Call::malloc}>(size, [flags](size_t bytes) { return real.mallocx(bytes, flags); });
}

void* rallocx(void* old, size_t size, int flags) {
  return resize(old, size, [=] {
    void* block = real.rallocx(old, size, flags);
    return Resized{block, block != nullptr};
  });
}

// It resizes in place or not at all, and returns the room that the block then has.
size_t xallocx(void* block, size_t size, size_t extra, int flags) {
  size_t room = 0;
  resize(block, size, [&] {
    room = real.xallocx(block, size, extra, flags);
    return Resized{room >= size ? block : nullptr, room >= size};
  });
  return room;
}

void dallocx(void* block, int flags) {
  release<Call::free>(block, [flags](void* it) { real.dallocx(it, flags); });
}

void sdallocx(void* block, size_t size, int flags) {
  release<Call::free>(block, [size, flags](void* it) { real.sdallocx(it, size, flags); });
}

}  // namespace heapmon::jemalloc_hooks
