// Threads allocate, resize and free each other's blocks at random. At the end the program prints what it did, one
// line an operation: slot, site, size. A size of -1 is a free. Nothing else in it allocates but pthread_create.
// usage: random_operations SEED THREADS OPERATIONS racing|serial
// Racing, the order of the lines is true within each slot; serial, it is true throughout.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "tests/program.h"

SITE(site_0)
SITE_CALLING(site_1, calloc(1, size))
SITE_CALLING(site_2, aligned_alloc(64, size))
RESIZING_SITE(site_3, realloc(old, size))
RESIZING_SITE(site_4, reallocarray(old, size, 1))

enum { SLOTS = 500, MAX_OPERATIONS = 1000000, MAX_THREADS = 16 };

static struct {
  int slot, site;
  long size;
} journal[MAX_OPERATIONS];
static void* blocks[SLOTS];
static pthread_mutex_t locks[SLOTS];
static atomic_long done;
static long operations;
static int serial;

static long random_size(unsigned* seed) {
  const int kind = rand_r(seed) % 1000;
  return 1 + rand_r(seed) % (kind < 700 ? 128 : kind < 970 ? 5000 : kind < 997 ? 100000 : 3000000);
}

static void operate(int slot, unsigned* seed) {
  void* (*const makers[])(size_t) = {site_0, site_1, site_2};
  void** block = &blocks[slot];
  int site = rand_r(seed) % 5;
  long size = random_size(seed);
  if (site >= 3) {
    if (size % 50 == 0) CHECK(!site_3(*block, (size_t)1 << 60));
    *block = (site == 3 ? site_3 : site_4)(*block, size);
  } else if (*block) {
    if (site == 0)
      CHECK(!site_3(*block, 0));
    else
      free(*block);
    *block = NULL;
    size = -1;
  } else {
    *block = makers[site](--size);
  }
  const long index = done++;
  journal[index].slot = slot;
  journal[index].site = site;
  journal[index].size = size;
}

static void* work(void* argument) {
  unsigned seed = (unsigned long)argument;
  for (long i = 0; i < operations; i++) {
    const int slot = rand_r(&seed) % SLOTS;
    pthread_mutex_t* lock = &locks[serial ? 0 : slot];
    pthread_mutex_lock(lock);
    operate(slot, &seed);
    pthread_mutex_unlock(lock);
    if (rand_r(&seed) % 2000 == 0) sched_yield();
  }
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc == 5);
  const long seed = atol(argv[1]) * MAX_THREADS, threads = atol(argv[2]);
  operations = atol(argv[3]) / threads;
  serial = !strcmp(argv[4], "serial");
  CHECK(threads <= MAX_THREADS && operations * threads <= MAX_OPERATIONS);
  pthread_t others[MAX_THREADS];
  for (long i = 1; i < threads; i++) CHECK(!pthread_create(&others[i], NULL, work, (void*)(seed + i)));
  work((void*)seed);
  for (long i = 1; i < threads; i++) pthread_join(others[i], NULL);

  static char buffer[1 << 16];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  for (long i = 0; i < done; i++) printf("%d %d %ld\n", journal[i].slot, journal[i].site, journal[i].size);
}
