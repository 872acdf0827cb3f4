// A solver reserves blocks larger than 4 GiB that it barely touches, and blocks with very large alignments.
// expect: site_vast allocations=3 bytes=15000000000 live_allocations=1 live_bytes=5000000000
// expect: site_aligned allocations=64 bytes=6400 live_allocations=64 live_bytes=6400
#include "tests/program.h"

SITE(site_vast)
SITE_CALLING(site_aligned, aligned_alloc(64 << 20, size))

int main(void) {
  keep_one_of(3, site_vast, 5000000000);
  for (int i = 0; i < 64; i++) CHECK(site_aligned(100));
  puts("ok");
}
