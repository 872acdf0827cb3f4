// C11 threads are created without a call to pthread_create, and return an int.
// expect: site_worker allocations=20000 bytes=640000 live_allocations=200 live_bytes=6400
// expect: site_stored allocations=200 bytes=4800 live_allocations=0 live_bytes=0
// expect-stack: site_stored<worker allocations=200
#include <threads.h>

#include "tests/program.h"

SITE(site_worker)
SITE(site_stored)

static tss_t stored;

MARKER int worker(void* leave_early) {
  keep_one_of(100, site_worker, 32);
  CHECK(tss_set(stored, site_stored(24)) == thrd_success);
  if (leave_early) thrd_exit(9);
  return 9;
}

int main(void) {
  CHECK(tss_create(&stored, free) == thrd_success);
  for (int round = 0; round < 50; round++) {
    thrd_t threads[4];
    for (int i = 0; i < 4; i++) CHECK(thrd_create(&threads[i], worker, i % 2 ? &stored : NULL) == thrd_success);
    for (int i = 0, result = 0; i < 4; i++) CHECK(thrd_join(threads[i], &result) == thrd_success && result == 9);
  }
  puts("ok");
}
