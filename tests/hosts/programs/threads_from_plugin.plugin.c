#include <pthread.h>

#include "tests/program.h"

SITE(site_plugin)

static void* work(void* unused) {
  keep_one_of(10, site_plugin, 100);
  return unused;
}

void start_threads_and_leave(void) {
  pthread_t thread;
  for (int i = 0; i < 4; i++) CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
  pthread_exit(NULL);
}
