// Asks for summaries, or clears, while other threads allocate, end and fork. It ends while they still do.
// usage: api_races summaries|clears exit|close
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "heapmon.h"
#include "tests/program.h"

// A block's size tells the workers' allocations from libc's few small ones.
enum { WORKERS = 3, RING = 8, SIZE = 4000, ROUNDS = 300 };

SITE(site_work)

static atomic_ulong begun, returned;

static void* work_briefly(void* unused) {
  void* ring[RING] = {0};
  for (int i = 0; i < 2000; i++) {
    free(ring[i % RING]);
    begun++;
    ring[i % RING] = site_work(SIZE);
    returned++;
  }
  for (int i = 0; i < RING; i++) free(ring[i]);
  return unused;
}

static void* start_workers(void* unused) {
  for (pthread_t thread; pthread_create(&thread, NULL, work_briefly, NULL) == 0;) pthread_join(thread, NULL);
  return unused;
}

static void* fork_children(void* unused) {
  for (;;) {
    const pid_t child = fork();
    if (child != 0) {
      CHECK(exit_status_of(child) == 0);
      continue;
    }
    free(site_work(11));
    struct heapmon_summary own;
    const int error = heapmon_take_summary(&own);
    _exit(error == 0 && own.allocations == 1 && own.total_bytes == 11 && own.live_bytes == 0 ? 0 : 1);
  }
  return unused;
}

static void* ask_forever(void* unused) {
  struct heapmon_summary taken;
  for (int error = 0; error == 0 || error == -ESHUTDOWN; usleep(100)) error = heapmon_take_summary(&taken);
  CHECK(!"a summary failed");
  return unused;
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  pthread_t thread;
  for (int i = 0; i < WORKERS; i++) CHECK(pthread_create(&thread, NULL, start_workers, NULL) == 0);
  CHECK(pthread_create(&thread, NULL, fork_children, NULL) == 0 &&
        pthread_create(&thread, NULL, ask_forever, NULL) == 0);
  // How many of the workers' calls the last clear may have removed.
  unsigned long least_cleared = 0;
  unsigned long most_cleared = 0;
  for (int round = 0; round < ROUNDS; round++) {
    if (strcmp(argv[1], "clears") == 0 && round % 2 == 0) {
      least_cleared = returned;
      CHECK(heapmon_clear() == 0);
      most_cleared = begun;
    }
    usleep(round % 7 * 50);
    const unsigned long least = returned;
    struct heapmon_summary taken;
    CHECK(heapmon_take_summary(&taken) == 0);
    const unsigned long most = begun;
    const uint64_t counted = taken.total_bytes / SIZE;
    CHECK(counted + most_cleared >= least && counted + least_cleared <= most + 2);
    CHECK(taken.live_bytes / SIZE <= WORKERS * RING + 2 && taken.live_allocations <= taken.allocations);
  }
  if (strcmp(argv[2], "close") == 0) {
    CHECK(heapmon_close() == 0);
    for (const unsigned long before = returned; returned < before + 20000;) usleep(100);
  }
  return 0;
}
