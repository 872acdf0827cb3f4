// Stands for the allocator of a glibc that is yet to come. The word before a block is no longer its size.
// flags: -shared -fPIC -fno-builtin
#include <stddef.h>
#include <string.h>

enum { kArenaBytes = 64 << 20, kHeaderBytes = 32 };
static _Alignas(4096) char arena[kArenaBytes];
static size_t used;

const char* gnu_get_libc_version(void) { return "2.99"; }

static void* take(size_t alignment, size_t size) {
  used = (used + kHeaderBytes + alignment - 1) / alignment * alignment;
  if (size > kArenaBytes - used) return NULL;
  size_t* block = (size_t*)(arena + used);
  used += block[-2] = (size + 15) / 16 * 16;
  block[-1] = 0x7f1;
  return block;
}

size_t malloc_usable_size(void* block) { return ((size_t*)block)[-2]; }
void* memalign(size_t alignment, size_t size) { return take(alignment, size); }
void* malloc(size_t size) { return take(16, size); }
void* calloc(size_t count, size_t size) { return take(16, count * size); }
void* aligned_alloc(size_t alignment, size_t size) { return take(alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) { return (*block = take(alignment, size)) ? 0 : 12; }
void free(void* block) { (void)block; }

void* realloc(void* old, size_t size) {
  void* block = take(16, size);
  if (block != NULL && old != NULL) memcpy(block, old, size < ((size_t*)old)[-2] ? size : ((size_t*)old)[-2]);
  return block;
}
