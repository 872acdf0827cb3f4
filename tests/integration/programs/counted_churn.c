// Allocates flat out from ever new stacks, and counts each call in a shared file as it begins and as it returns.
// usage: counted_churn COUNTS_FILE THREADS ALLOCATIONS_PER_THREAD
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "tests/program.h"

SITE(site_0)
SITE(site_1)
SITE(site_2)

enum { RING = 64, MAX_THREADS = 3 };

struct Counts {
  uint64_t allocations_begun, allocations_returned, frees_begun, frees_returned, padding[4];
};
static volatile struct Counts* counts;
static long allocations;

// Each bit of `path` chooses between two calls.
MARKER void* descend(unsigned path, long thread) {
  void* (*const sites[])(size_t) = {site_0, site_1, site_2};
  if (path <= 1) {
    counts[thread].allocations_begun++;
    void* block = sites[thread](1000);
    counts[thread].allocations_returned++;
    return block;
  }
  if (path % 2) {
    void* block = descend(path / 2, thread);
    __asm__ volatile("nop" : : "r"(block));
    return block;
  }
  void* block = descend(path / 2, thread);
  KEEP(block);
  return block;
}

static void* work(void* argument) {
  const long thread = (long)argument;
  void* ring[RING] = {0};
  for (long i = 0; i < allocations; i++) {
    if (ring[i % RING]) {
      counts[thread].frees_begun++;
      free(ring[i % RING]);
      counts[thread].frees_returned++;
    }
    ring[i % RING] = descend((i * 2654435761U >> 8) % (1 + i / 64), thread);
  }
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  counts = mmap(NULL, MAX_THREADS * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
  const long threads = atol(argv[2]);
  allocations = atol(argv[3]);
  CHECK(counts != MAP_FAILED && threads <= MAX_THREADS);
  CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
  pthread_t others[MAX_THREADS];
  for (long i = 1; i < threads; i++) CHECK(!pthread_create(&others[i], NULL, work, (void*)i));
  work(NULL);
  for (long i = 1; i < threads; i++) pthread_join(others[i], NULL);
}
