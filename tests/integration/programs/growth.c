// A leak of 50 kB/s beside a 100 MB cache that filled at the start and keeps being renewed, and heavy churn.
// usage: growth SECONDS
#include <stdint.h>
#include <time.h>

#include "tests/program.h"

SITE(slow_leak)
SITE(steady_cache)
SITE(renewed_cache)
SITE(churn)
SITE(batch)
SITE(one_step)
SITE(stopped_growing)

enum { CACHE = 10000, RING = 1000, BATCH = 5000 };
static void* renewed[CACHE];
static void* ring[RING];
static void* batched[BATCH];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static size_t random_below(size_t limit) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (state >> 33) % limit;
}

static void replace(void** slot, void* (*site)(size_t), size_t size) {
  free(*slot);
  *slot = site(size);
}

static void add_to_batch(void) {
  static int count;
  if (count == BATCH) {
    while (count > 0) free(batched[--count]);
  }
  batched[count++] = batch(1000);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const double seconds = strtod(argv[1], NULL);
  for (int i = 0; i < CACHE; i++) steady_cache(10000);
  for (int i = 0; i < CACHE; i++) renewed[i] = renewed_cache(random_below(4000));
  const double start = now();
  int leaked = 0;
  int has_stepped = 0;
  double elapsed = 0;
  while ((elapsed = now() - start) < seconds) {
    for (; leaked < elapsed * 100; leaked++) slow_leak(500);
    for (int i = 0; i < 500; i++) replace(&ring[random_below(RING)], churn, random_below(20000));
    for (int i = 0; i < 10; i++) replace(&renewed[random_below(CACHE)], renewed_cache, random_below(4000));
    for (int i = 0; i < 100; i++) add_to_batch();
    if (elapsed < 0.5) stopped_growing(10000);
    if (elapsed > 0.8 * seconds && !has_stepped++) one_step(5000000);
    usleep(1000);
  }
  return 0;
}
