// Growable buffers and interpreters use realloc for everything: allocate, grow, trim and free.
// realloc(p, 0) frees and allocates nothing; a failed realloc leaves the old block alive.
// expect: site_from_null allocations=1 bytes=40 live_allocations=0 live_bytes=0
// expect: site_grow allocations=10 bytes=81840 live_allocations=0 live_bytes=0
// expect: site_shrink allocations=1 bytes=16 live_allocations=0 live_bytes=0
// expect: site_same_size allocations=1 bytes=16 live_allocations=1 live_bytes=16
// expect: site_victim allocations=1 bytes=64 live_allocations=0 live_bytes=0
// expect: site_to_zero allocations=0 bytes=0 live_allocations=0 live_bytes=0
// expect: site_survivor allocations=1 bytes=128 live_allocations=1 live_bytes=128
// expect: site_fail allocations=0 bytes=0 live_allocations=0 live_bytes=0
// expect: site_overflow allocations=0 bytes=0 live_allocations=0 live_bytes=0
// expect: site_remap allocations=3 bytes=9699328 live_allocations=1 live_bytes=262144
#include <errno.h>
#include <string.h>

#include "tests/program.h"

RESIZING_SITE(site_from_null, realloc(old, size))
RESIZING_SITE(site_grow, realloc(old, size))
RESIZING_SITE(site_shrink, realloc(old, size))
RESIZING_SITE(site_same_size, realloc(old, size))
RESIZING_SITE(site_to_zero, realloc(old, size))
RESIZING_SITE(site_fail, realloc(old, size))
RESIZING_SITE(site_remap, realloc(old, size))
RESIZING_SITE(site_overflow, reallocarray(old, size, size))
SITE(site_victim)
SITE(site_survivor)

int main(void) {
  char* p = site_from_null(NULL, 40);
  strcpy(p, "payload");
  for (size_t n = 80; n <= 40960; n *= 2) CHECK((p = site_grow(p, n)) && !strcmp(p, "payload"));
  CHECK((p = site_shrink(p, 16)) && !strcmp(p, "payload"));
  CHECK((p = site_same_size(p, 16)) && !strcmp(p, "payload"));

  p = site_survivor(128);
  strcpy(p, "still here");
  errno = 0;
  CHECK(!site_fail(p, (size_t)1 << 60) && errno == ENOMEM);
  errno = 0;
  CHECK(!site_overflow(p, (size_t)1 << 32) && errno == ENOMEM);
  CHECK(!strcmp(p, "still here"));

  p = site_remap(NULL, 1 << 20);
  strcpy(p, "big");
  CHECK((p = site_remap(p, 8 << 20)) && !strcmp(p, "big"));
  CHECK((p = site_remap(p, 256 << 10)) && !strcmp(p, "big"));
  puts("ok");
  CHECK(site_to_zero(site_victim(64), 0) == NULL); /* last, so that nothing reuses the address */
}
