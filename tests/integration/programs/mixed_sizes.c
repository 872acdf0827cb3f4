// Allocates blocks from far below to far above any sampling gap, in a fixed rhythm, and keeps one in ten.
#include "tests/program.h"

SITE(site_tiny)
SITE(site_small)
SITE(site_medium)
SITE(site_large)
RESIZING_SITE(site_resized, realloc(old, size))

static void keep_every_tenth(void* block, int index) {
  if (index % 10) free(block);
}

int main(void) {
  for (int i = 0; i < 200; i++) {
    for (int j = 0; j < 2000; j++) keep_every_tenth(site_tiny(16), j);
    for (int j = 0; j < 100; j++) keep_every_tenth(site_small(1000), j);
    for (int j = 0; j < 10; j++) keep_every_tenth(site_resized(malloc(5000), 20000), j);
    keep_every_tenth(site_medium(65536), i);
    keep_every_tenth(site_large(4000000), i);
  }
}
