// Containers ask malloc_usable_size how much room they really got, and use all of it.
// expect: site_block allocations=500 bytes=125250 live_allocations=0 live_bytes=0
// expect: site_pvalloc allocations=2 bytes=16384 live_allocations=1 live_bytes=8192
#include <malloc.h>
#include <stdint.h>
#include <string.h>

#include "tests/program.h"

SITE(site_block)
SITE_CALLING(site_pvalloc, pvalloc(size))

int main(void) {
  static unsigned char* blocks[501];
  static size_t room[501];
  CHECK(malloc_usable_size(NULL) == 0);
  for (size_t n = 1; n <= 500; n++) {
    blocks[n] = site_block(n);
    CHECK((room[n] = malloc_usable_size(blocks[n])) >= n);
    memset(blocks[n], (int)n, room[n]);
  }
  for (size_t n = 1; n <= 500; n++) {
    CHECK(malloc_usable_size(blocks[n]) == room[n]);
    for (size_t i = 0; i < room[n]; i++) CHECK(blocks[n][i] == (unsigned char)n);
    free(blocks[n]);
  }
  for (int i = 0; i < 2; i++) {
    void* p = site_pvalloc(8192);
    CHECK(p && (uintptr_t)p % 4096 == 0 && malloc_usable_size(p) >= 8192);
    if (i) free(p);
  }
  puts("ok");
}
