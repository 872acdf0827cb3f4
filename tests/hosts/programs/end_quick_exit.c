// A program leaves by quick_exit, whose handlers still allocate and free.
// exit: 4
// expect: site_work allocations=100 bytes=6400 live_allocations=1 live_bytes=64
// expect: site_until_handler allocations=1 bytes=50 live_allocations=0 live_bytes=0
// expect: site_handler allocations=1 bytes=70 live_allocations=1 live_bytes=70
#include "tests/program.h"

SITE(site_work)
SITE(site_until_handler)
SITE(site_handler)

static void* held;

static void handler(void) {
  free(held);
  site_handler(70);
  CHECK(write(STDOUT_FILENO, "handled\n", 8) == 8);
}

int main(void) {
  at_quick_exit(handler);
  held = site_until_handler(50);
  keep_one_of(100, site_work, 64);
  puts("quick_exit never flushes this");
  quick_exit(4);
}
