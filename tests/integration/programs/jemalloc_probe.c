// Asks whether jemalloc is present in the ways that folly, RocksDB and others do, and uses it if so.
#include <dlfcn.h>

#include "tests/program.h"

__attribute__((weak)) void* mallocx(size_t size, int flags);
__attribute__((weak)) void* rallocx(void* block, size_t size, int flags);
__attribute__((weak)) size_t xallocx(void* block, size_t size, size_t extra, int flags);
__attribute__((weak)) void dallocx(void* block, int flags);
__attribute__((weak)) void sdallocx(void* block, size_t size, int flags);
__attribute__((weak)) size_t nallocx(size_t size, int flags);
__attribute__((weak)) int mallctl(const char* name, void* old, size_t* old_size, void* value, size_t size);

#define PROBE(name) printf(#name " weak=%d dlsym=%d\n", (name) != NULL, dlsym(RTLD_DEFAULT, #name) != NULL)

SITE_CALLING(site_weak, mallocx ? mallocx(size, 0) : malloc(size))

MARKER void* site_dlsym(size_t size) {
  void* (*found)(size_t, int) = dlsym(RTLD_DEFAULT, "mallocx");
  void* block = found ? found(size, 0) : malloc(size);
  KEEP(block);
  return block;
}

int main(void) {
  PROBE(mallocx);
  PROBE(rallocx);
  PROBE(xallocx);
  PROBE(dallocx);
  PROBE(sdallocx);
  PROBE(nallocx);
  PROBE(mallctl);
  keep_one_of(10, site_dlsym, 5000);
  for (int i = 0; i < 10; i++) {
    void* block = site_weak(7000);
    if (i == 0) continue;
    if (sdallocx)
      sdallocx(block, 7000, 0);
    else
      free(block);
  }
}
