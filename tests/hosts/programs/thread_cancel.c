// Workers are stopped with pthread_cancel. malloc and free are not cancellation points,
// so a batch that has begun always runs to its end.
// expect: site_batch allocations=60000 bytes=1440000 live_allocations=0 live_bytes=0
// expect: site_cleanup allocations=2 bytes=120 live_allocations=2 live_bytes=120
// expect: site_afterwards allocations=10 bytes=80 live_allocations=0 live_bytes=0
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "tests/program.h"

SITE(site_batch)
SITE(site_cleanup)
SITE(site_afterwards)

static atomic_int started, cancel_sent, finished;
static void cleanup(void* arg) {
  KEEP(arg);
  site_cleanup(60);
}
static void* worker(void* arg) {
  pthread_cleanup_push(cleanup, NULL);
  started = 1;
  while (!cancel_sent) sched_yield();
  for (int i = 0; i < 30000; i++) free(site_batch(24));
  finished = 1;
  pthread_testcancel();
  pthread_cleanup_pop(0);
  return arg;
}

int main(void) {
  for (int round = 0; round < 2; round++) {
    started = cancel_sent = finished = 0;
    pthread_t t;
    void* result;
    CHECK(!pthread_create(&t, NULL, worker, NULL));
    while (!started) sched_yield();
    CHECK(!pthread_cancel(t));
    cancel_sent = 1;
    CHECK(!pthread_join(t, &result) && result == PTHREAD_CANCELED);
    CHECK(finished);
  }
  for (int i = 0; i < 10; i++) free(site_afterwards(8));
  puts("ok");
}
