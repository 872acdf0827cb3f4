// A thread that never allocates must get no more turns after the exit handlers than it would without heapmon.
// The mappings make heapmon's last look at the process take far longer than the thread's patience.
// expect: site_main allocations=10 bytes=400 live_allocations=1 live_bytes=40
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <time.h>

#include "tests/program.h"

SITE(site_main)

static sem_t is_ending;

// In processor time, which a busy machine does not stretch.
static void* use_destroyed_object(void* unused) {
  const struct timespec patience = {.tv_nsec = 50000000};
  CHECK(!sem_wait(&is_ending));
  clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &patience, NULL);
  abort();
  return unused;
}

static void destroy_object(void) { sem_post(&is_ending); }

int main(void) {
  keep_one_of(10, site_main, 40);
  for (int i = 0; i < 60000; i++) {
    CHECK(mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  }
  pthread_t thread;
  CHECK(!sem_init(&is_ending, 0, 0) && !pthread_create(&thread, NULL, use_destroyed_object, NULL));
  CHECK(!atexit(destroy_object));
  puts("ok");
}
