// A database on jemalloc resizes in place with xallocx, and keeps 8-byte blocks that lie side by side.
// A resize that fails leaves the block as it was.
// flags: -ljemalloc
// expect: site_tiny allocations=1000 bytes=8000 live_allocations=500 live_bytes=4000
// expect: site_buffer allocations=2 bytes=200 live_allocations=1 live_bytes=100
// expect: site_in_place allocations=1 bytes=110 live_allocations=1 live_bytes=110
// expect: site_refused allocations=0 bytes=0 live_allocations=0 live_bytes=0
#include <jemalloc/jemalloc.h>

#include "tests/program.h"

SITE(site_tiny)
SITE_CALLING(site_buffer, mallocx(size, 0))
RESIZING_SITE(site_in_place, xallocx(old, size, 0, 0) >= size ? old : NULL)
RESIZING_SITE(site_refused, xallocx(old, size, 0, 0) >= size ? old : NULL)

int main(void) {
  void* tiny[1000];
  for (int i = 0; i < 1000; i++) tiny[i] = site_tiny(8);
  for (int i = 0; i < 1000; i += 2) sdallocx(tiny[i], 8, 0);
  CHECK(site_in_place(site_buffer(100), 110));
  CHECK(!site_refused(site_buffer(100), 100000));
  puts("ok");
}
