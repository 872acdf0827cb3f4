// A worker thread follows a null pointer. Nobody has claimed the signal.
// signal: 11
// expect: site_main allocations=100 bytes=3200 live_allocations=1 live_bytes=32
// expect: site_worker allocations=1000 bytes=64000 live_allocations=1 live_bytes=64
#include <pthread.h>
#include <signal.h>

#include "tests/program.h"

SITE(site_main)
SITE(site_worker)

static void* worker(void* nothing) {
  keep_one_of(1000, site_worker, 64);
  *(volatile int*)nothing = 1;
  return NULL;
}

int main(void) {
  for (int number = 1; number < NSIG; number++) {
    struct sigaction current;
    if (!sigaction(number, NULL, &current)) CHECK(current.sa_handler == SIG_DFL || current.sa_handler == SIG_IGN);
  }
  keep_one_of(100, site_main, 32);
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, worker, NULL));
  pthread_join(thread, NULL);
}
