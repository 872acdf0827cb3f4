// A database links jemalloc and mixes its extended interface with plain malloc and free.
// flags: -ljemalloc
// expect: site_malloc allocations=100 bytes=10000 live_allocations=1 live_bytes=100
// expect: site_mallocx allocations=100 bytes=20000 live_allocations=1 live_bytes=200
// expect: site_rallocx allocations=50 bytes=15000 live_allocations=0 live_bytes=0
#include <jemalloc/jemalloc.h>
#include <malloc.h>
#include <stdint.h>

#include "tests/program.h"

SITE(site_malloc)
SITE_CALLING(site_mallocx, mallocx(size, MALLOCX_ALIGN(64) | MALLOCX_ZERO))
RESIZING_SITE(site_rallocx, rallocx(old, size, 0))

int main(void) {
  void* plain[100];
  char* extended[100];
  for (int i = 0; i < 100; i++) {
    plain[i] = site_malloc(100);
    CHECK(sallocx(plain[i], 0) >= 100);
    extended[i] = site_mallocx(200);
    CHECK((uintptr_t)extended[i] % 64 == 0 && extended[i][199] == 0);
    CHECK(malloc_usable_size(extended[i]) >= 200);
  }
  for (int i = 1; i < 100; i++) {
    sdallocx(plain[i], 100, 0);
    if (i % 2)
      dallocx(site_rallocx(extended[i], 300), 0);
    else
      free(extended[i]);
  }
  puts("ok");
}
