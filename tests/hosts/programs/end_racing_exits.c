// Several threads on the smallest stacks see a fatal error at once, and each calls _Exit.
// exit: 5
// expect: site_work allocations=400 bytes=25600 live_allocations=4 live_bytes=256
#include <pthread.h>

#include "tests/program.h"

SITE(site_work)

static pthread_barrier_t together;

static void* worker(void* arg) {
  KEEP(arg);
  keep_one_of(100, site_work, 64);
  pthread_barrier_wait(&together);
  _Exit(5);
}

int main(void) {
  pthread_attr_t small;
  pthread_t thread;
  CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN));
  pthread_barrier_init(&together, NULL, 4);
  for (int i = 0; i < 4; i++) CHECK(!pthread_create(&thread, &small, worker, NULL));
  for (;;) pause();
}
