// An allocator whose malloc and free only pass their argument on. It also has functions that take a heap first.
#include "tests/program.h"

static _Alignas(16) char arena[16 << 20];
static size_t used;

OPAQUE void* heap_malloc(char* heap, size_t size) {
  return heap + __atomic_fetch_add(&used, (size | 15) + 1, __ATOMIC_RELAXED);
}
OPAQUE void heap_free(const char* heap, void* block) { CHECK(!block || (char*)block >= heap); }
OPAQUE void* own_malloc(size_t size) { return heap_malloc(arena, size); }
OPAQUE void own_free(void* block) { heap_free(arena, block); }
OPAQUE void* own_realloc(void* old, size_t size) { return heap_free(arena, old), heap_malloc(arena, size); }

void* malloc(size_t size) { return own_malloc(size); }
void free(void* block) { own_free(block); }
void* calloc(size_t count, size_t size) { return own_malloc(count * size); }
