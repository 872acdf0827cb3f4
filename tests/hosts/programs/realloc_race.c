// Threads share one arena, so the address that realloc gives up is another thread's before realloc has returned.
// expect: site_first allocations=100000 bytes=200000000 live_allocations=0 live_bytes=0
// expect: site_moved allocations=100000 bytes=900000000 live_allocations=100 live_bytes=900000
// expect: site_rival allocations=200000 bytes=400000000 live_allocations=200 live_bytes=400000
#include <malloc.h>
#include <pthread.h>

#include "tests/program.h"

SITE(site_first)
SITE(site_rival)
RESIZING_SITE(site_moved, realloc(old, size))

static void* mover(void* arg) {
  for (int i = 0; i < 50000; i++) {
    void* block = site_moved(site_first(2000), 9000);
    if (i % 1000) free(block);
  }
  return arg;
}

static void* rival(void* arg) {
  for (int i = 0; i < 100; i++) keep_one_of(1000, site_rival, 2000);
  return arg;
}

int main(void) {
  CHECK(mallopt(M_ARENA_MAX, 1));
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) CHECK(!pthread_create(&threads[i], NULL, i % 2 ? mover : rival, NULL));
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  puts("ok");
}
