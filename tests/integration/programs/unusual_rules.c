// Calls whose rules differ from those of malloc and free.
#include <malloc.h>

#include "tests/program.h"

#ifdef JEMALLOC
#include <jemalloc/jemalloc.h>

MARKER void site_unusual(void) {
  // A small block cannot change its class.
  CHECK(xallocx(mallocx(4000, 0), 1, 0, 0) == 4096);
  CHECK(xallocx(mallocx(4000, 0), 1, 100000, 0) == 4096);
  // This one is glibc's.
  KEEP(pvalloc(100));
  unsigned arena = 0;
  size_t size = sizeof arena;
  char name[40];
  CHECK(mallctl("arenas.create", &arena, &size, NULL, 0) == 0);
  snprintf(name, sizeof name, "arena.%u.reset", arena);
  CHECK(mallctl(name, NULL, NULL, NULL, 0) == 0);
}
#else
void mi_cfree(void* pointer);
void* mi_wcsdup(const unsigned short* text);

MARKER void site_unusual(void) {
  static char foreign[64];
  mi_cfree(foreign + 16);
  KEEP(mi_wcsdup((const unsigned short[]){'a', 'b', 'c', 0}));
}
#endif

int main(void) { site_unusual(); }
