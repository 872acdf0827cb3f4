// jemalloc starts its background thread from inside a call of its own, and the program then forks.
// flags: -ljemalloc
// expect: site_work allocations=3000 bytes=192000 live_allocations=3 live_bytes=192
#include <jemalloc/jemalloc.h>
#include <pthread.h>

#include "tests/program.h"

SITE(site_work)

const char* malloc_conf = "background_thread:true,narenas:4";

static void* work(void* arg) {
  keep_one_of(1000, site_work, 64);
  return arg;
}

int main(void) {
  pthread_t thread;
  work(NULL);
  CHECK(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
  const pid_t pid = fork();
  if (pid == 0) return work(NULL) != NULL;
  CHECK(exit_status_of(pid) == 0);
  puts("ok");
}
