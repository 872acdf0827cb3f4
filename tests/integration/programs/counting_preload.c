// Another preloaded library that wraps malloc and free, and tells how many 2,000-byte blocks it saw.
#include <dlfcn.h>

#include "tests/program.h"

static int seen;

void* malloc(size_t size) {
  static void* (*next)(size_t);
  if (!next) next = dlsym(RTLD_NEXT, "malloc");
  seen += size == 2000;
  void* block = next(size);
  KEEP(block);
  return block;
}

void free(void* block) {
  static void (*next)(void*);
  if (!next) next = dlsym(RTLD_NEXT, "free");
  next(block);
}

__attribute__((destructor)) static void tell(void) { dprintf(STDOUT_FILENO, "the other library saw %d\n", seen); }
