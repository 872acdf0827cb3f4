// An executable that defines malloc itself, so that no preloaded malloc is ever called.
#include <string.h>

#include "tests/program.h"

static _Alignas(16) char arena[16 << 20];
static size_t used;

#ifndef MAY_INLINE
OPAQUE
#endif
void* malloc(size_t size) { return arena + __atomic_fetch_add(&used, (size + 16) & ~(size_t)15, __ATOMIC_RELAXED); }
OPAQUE void* calloc(size_t count, size_t size) { return malloc(count * size); }
OPAQUE void* realloc(void* old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
OPAQUE void free(void* block) { KEEP(block); }

SITE(site_work)

int main(void) {
  keep_one_of(1000, site_work, 2000);
  puts("ok");
}
