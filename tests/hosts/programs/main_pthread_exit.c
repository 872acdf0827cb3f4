// main starts the workers and calls pthread_exit; the process ends with its last thread.
// expect: site_main allocations=1 bytes=10 live_allocations=1 live_bytes=10
// expect: site_worker allocations=200 bytes=4000 live_allocations=2 live_bytes=40
// expect: site_atexit allocations=1 bytes=30 live_allocations=1 live_bytes=30
#include <pthread.h>

#include "tests/program.h"

SITE(site_main)
SITE(site_worker)
SITE(site_atexit)

static void* worker(void* arg) {
  usleep(20000);
  keep_one_of(100, site_worker, 20);
  return arg;
}
static void goodbye(void) {
  site_atexit(30);
  puts("ok");
}

int main(void) {
  atexit(goodbye);
  site_main(10);
  pthread_t t;
  for (int i = 0; i < 2; i++) CHECK(!pthread_create(&t, NULL, worker, NULL));
  pthread_exit(NULL);
}
