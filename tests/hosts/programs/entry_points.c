// A large C code base ends up using every allocation function that libc offers.
// expect: site_malloc allocations=10 bytes=1000 live_allocations=1 live_bytes=100
// expect: site_malloc_zero allocations=10 bytes=0 live_allocations=1 live_bytes=0
// expect: site_calloc allocations=10 bytes=2100 live_allocations=1 live_bytes=210
// expect: site_reallocarray allocations=10 bytes=2200 live_allocations=1 live_bytes=220
// expect: site_posix_memalign allocations=10 bytes=2300 live_allocations=1 live_bytes=230
// expect: site_aligned_alloc allocations=10 bytes=2560 live_allocations=1 live_bytes=256
// expect: site_memalign allocations=10 bytes=2500 live_allocations=1 live_bytes=250
// expect: site_valloc allocations=10 bytes=2600 live_allocations=1 live_bytes=260
#include <malloc.h>
#include <stdint.h>
#include <string.h>

#include "tests/program.h"

SITE(site_malloc)
SITE(site_malloc_zero)
SITE_CALLING(site_calloc, calloc(7, size / 7))
SITE_CALLING(site_reallocarray, reallocarray(NULL, 5, size / 5))
MARKER void* site_posix_memalign(size_t n) {
  void* p = NULL;
  int rc = posix_memalign(&p, 64, n);
  KEEP(p);
  return rc ? NULL : p;
}
SITE_CALLING(site_aligned_alloc, aligned_alloc(128, size))
SITE_CALLING(site_memalign, memalign(256, size))
SITE_CALLING(site_valloc, valloc(size))

static void exercise(void* (*site)(size_t), size_t n, size_t align) {
  for (int i = 0; i < 10; i++) {
    unsigned char* p = site(n);
    CHECK(p && (uintptr_t)p % align == 0);
    if (site == site_calloc)
      for (size_t j = 0; j < n; j++) CHECK(p[j] == 0);
    memset(p, 0xa5, n);
    KEEP(p);
    if (i < 9) free(p);
  }
}

int main(void) {
  exercise(site_malloc, 100, 16);
  exercise(site_malloc_zero, 0, 1);
  exercise(site_calloc, 210, 16);
  exercise(site_reallocarray, 220, 16);
  exercise(site_posix_memalign, 230, 64);
  exercise(site_aligned_alloc, 256, 128);
  exercise(site_memalign, 250, 256);
  exercise(site_valloc, 260, 4096);
  void* volatile nothing = NULL;
  free(nothing);
  puts("ok");
}
