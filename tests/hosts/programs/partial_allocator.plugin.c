#include <stdatomic.h>
#include <string.h>

#include "tests/program.h"

static _Alignas(64) char arena[16 << 20];
static atomic_size_t used;

int is_from_arena(void* block) { return (size_t)((char*)block - arena) < sizeof arena; }

void* aligned_alloc(size_t alignment, size_t size) {
  return arena + atomic_fetch_add(&used, (size | (alignment - 1) | 63) + 1);
}
void* malloc(size_t size) { return aligned_alloc(64, size); }
void* calloc(size_t count, size_t size) { return aligned_alloc(64, count * size); }
void* realloc(void* old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
void free(void* block) { CHECK(!block || is_from_arena(block)); }
