// An allocator that heapmon has never heard of. None of its functions calls another that is exported.
#include <atomic>
#include <cstring>
#include <new>

#include "tests/program.h"

alignas(64) static char arena[64 << 20];
static std::atomic<size_t> used;

static void* carve(size_t size) { return size > sizeof arena ? nullptr : arena + used.fetch_add((size | 63) + 1); }
static void* regrow(void* old, size_t size) { return old != nullptr ? memmove(carve(size), old, size) : carve(size); }
static void drop(void* block) { CHECK(block == nullptr || (block >= arena && block < arena + used)); }

extern "C" {
OPAQUE void* malloc(size_t size) { return carve(size); }
OPAQUE void* calloc(size_t count, size_t size) { return carve(count * size); }
OPAQUE void* realloc(void* old, size_t size) { return regrow(old, size); }
OPAQUE void free(void* block) { drop(block); }
OPAQUE char* strdup(const char* text) {
  return static_cast<char*>(memcpy(carve(strlen(text) + 1), text, strlen(text) + 1));
}
OPAQUE void* novel_malloc(size_t size) { return carve(size); }
OPAQUE void* novel_realloc(void* old, size_t size) { return regrow(old, size); }
OPAQUE void novel_free(void* block) { drop(block); }
}

OPAQUE void* operator new(size_t size) {
  void* block = carve(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
OPAQUE void operator delete(void* block) noexcept { drop(block); }
OPAQUE void operator delete(void* block, size_t /*size*/) noexcept { drop(block); }
