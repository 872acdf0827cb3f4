// Thread-local variables of 248 KiB lie on every thread's stack, and leave little of a small one.
// expect: site_thread allocations=10 bytes=400 live_allocations=1 live_bytes=40
#include <pthread.h>

#include "tests/program.h"

SITE(site_thread)

static _Thread_local char scratch[248 << 10];

static void* work(void* unused) {
  KEEP(scratch);
  keep_one_of(10, site_thread, 40);
  usleep(150000);
  return unused;
}

int main(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
  puts("ok");
}
