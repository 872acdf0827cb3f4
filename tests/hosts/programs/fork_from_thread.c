// A pool thread forks. In the child it is the only thread; it starts another, and the last to end ends the process.
// expect: site_parent allocations=100 bytes=1600 live_allocations=1 live_bytes=16
// expect: site_child allocations=1000 bytes=32000 live_allocations=10 live_bytes=320
#include <pthread.h>

#include "tests/program.h"

SITE(site_parent)
SITE(site_child)

static void* in_child(void* arg) {
  keep_one_of(100, site_child, 32);
  return arg;
}

static void* forker(void* arg) {
  keep_one_of(100, site_parent, 16);
  for (int i = 0; i < 5; i++) {
    const pid_t pid = fork();
    if (pid == 0) {
      pthread_t thread;
      CHECK(!pthread_create(&thread, NULL, in_child, NULL));
      return in_child(arg);
    }
    CHECK(exit_status_of(pid) == 0);
  }
  return arg;
}

int main(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, forker, NULL) && !pthread_join(thread, NULL));
  puts("ok");
}
