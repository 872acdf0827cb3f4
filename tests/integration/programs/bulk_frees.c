// Fills an arena or a heap ten times and discards it each time, beside blocks that must stay.
// usage: bulk_frees reset|destroy|numbers|bound|refused|heap
#include <dlfcn.h>
#include <jemalloc/jemalloc.h>
#include <string.h>

#include "tests/program.h"

enum { BLOCKS = 300 };

static const char* how;
static int (*its_mallctl)(const char*, void*, size_t*, void*, size_t);
static void* (*its_mallocx)(size_t, int);
static void* (*heap_malloc)(void*, size_t, size_t);
static void* heap;
static int flags;

SITE(site_stays)
SITE_CALLING(site_discarded, heap ? heap_malloc(heap, size, size > 1000 ? 1024 : 8) : its_mallocx(size, flags))

static void fill(void) {
  for (int i = 0; i < BLOCKS; i++) {
    CHECK(site_discarded(i % 3 == 0 ? 24 : i % 3 == 1 ? 1100 : 50000));
    if (i == 0) CHECK(site_stays(24));
  }
}

static void use_arena(void* library) {
  unsigned arena = 0;
  unsigned first = 0;
  size_t size = sizeof arena;
  if (strcmp(how, "refused") != 0) CHECK(its_mallctl("arenas.create", &arena, &size, NULL, 0) == 0);
  const int is_bound = strcmp(how, "bound") == 0;
  flags = MALLOCX_TCACHE_NONE | (is_bound ? 0 : MALLOCX_ARENA(arena));
  if (is_bound) CHECK(its_mallctl("thread.arena", &first, &size, &arena, size) == 0);
  fill();
  if (is_bound) CHECK(its_mallctl("thread.arena", NULL, NULL, &first, size) == 0);

  char name[40];
  snprintf(name, sizeof name, "arena.%u.%s", arena, strcmp(how, "destroy") == 0 ? "destroy" : "reset");
  if (strcmp(how, "numbers") != 0) return CHECK((its_mallctl(name, NULL, NULL, NULL, 0) == 0) == (arena != 0));
  size_t numbers[3];
  size_t count = 3;
  CHECK(((__typeof__(mallctlnametomib)*)dlsym(library, "mallctlnametomib"))(name, numbers, &count) == 0);
  CHECK(((__typeof__(mallctlbymib)*)dlsym(library, "mallctlbymib"))(numbers, count, NULL, NULL, NULL, 0) == 0);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  how = argv[1];
  its_mallctl = dlsym(RTLD_DEFAULT, "mallctl");
  its_mallocx = dlsym(RTLD_DEFAULT, "mallocx");
  heap_malloc = dlsym(RTLD_DEFAULT, "mi_heap_malloc_aligned");
  for (int round = 0; round < 10; round++) {
    if (strcmp(how, "heap") != 0) {
      use_arena(RTLD_DEFAULT);
      continue;
    }
    heap = ((void* (*)(void))dlsym(RTLD_DEFAULT, "mi_heap_new"))();
    fill();
    ((void (*)(void*))dlsym(RTLD_DEFAULT, "mi_heap_destroy"))(heap);
  }
}
