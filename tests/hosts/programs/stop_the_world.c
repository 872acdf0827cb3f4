// A collector stops the other threads in a signal handler, wherever they are, and maps memory meanwhile.
// The workers' large blocks and ever new stacks keep them in heapmon's shared tables.
// expect: site_main allocations=10 bytes=400 live_allocations=1 live_bytes=40
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "tests/program.h"

SITE(site_main)

enum { WORKERS = 2, ROUNDS = 300, LEVELS = 12, LARGE = 40000 };
static sem_t has_stopped, may_go_on[WORKERS];
static _Thread_local sem_t* own_turn;
static atomic_int is_over;

static void stand_still(int number) {
  const int saved_errno = errno;
  CHECK(number == SIGUSR1 && !sem_post(&has_stopped));
  while (sem_wait(own_turn) != 0) continue;
  errno = saved_errno;
}

// Each value of `path` gives another stack.
MARKER void descend(unsigned path, int levels, void (*work)(void)) {
  if (levels == 0) return work();
  if (path % 2) {
    descend(path / 2, levels - 1, work);
    KEEP(1);
  } else {
    descend(path / 2, levels - 1, work);
    KEEP(2);
  }
}

MARKER void allocate(void) {
  void* block = malloc(LARGE);
  KEEP(block);
  free(block);
}

MARKER void map(void) {
  void* area = mmap(NULL, LARGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(area != MAP_FAILED && munmap(area, LARGE) == 0);
}

static void* work(void* turn) {
  own_turn = turn;
  sem_post(&has_stopped);
  for (unsigned path = 0; !is_over; path++) descend(path, LEVELS, allocate);
  return NULL;
}

int main(void) {
  pthread_t workers[WORKERS];
  keep_one_of(10, site_main, 40);
  CHECK(signal(SIGUSR1, stand_still) != SIG_ERR && !sem_init(&has_stopped, 0, 0));
  for (int i = 0; i < WORKERS; i++) {
    CHECK(!sem_init(&may_go_on[i], 0, 0) && !pthread_create(&workers[i], NULL, work, &may_go_on[i]));
    CHECK(!sem_wait(&has_stopped));
  }
  for (unsigned round = 0; round < ROUNDS; round++) {
    for (int i = 0; i < WORKERS; i++) CHECK(!pthread_kill(workers[i], SIGUSR1) && !sem_wait(&has_stopped));
    for (int i = 0; i < 20; i++) descend(round, LEVELS, map);
    for (int i = 0; i < WORKERS; i++) sem_post(&may_go_on[i]);
    usleep(200);
  }
  is_over = 1;
  for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
  puts("ok");
}
