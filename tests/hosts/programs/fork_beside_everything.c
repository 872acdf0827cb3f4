// A program forks while its other threads map memory, start threads and allocate from new stacks. Each child does all
// of that too, so it must have inherited no lock.
// expect: site_child allocations=320 bytes=10240 live_allocations=0 live_bytes=0
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "tests/many_stacks.h"

SITE(site_child)
SITE(churn)

static atomic_int is_done;

static void* map_once(void* unused) {
  CHECK(!munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096));
  free(churn(100000));
  return unused;
}

static void map_on_new_thread(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, map_once, NULL) && !pthread_setname_np(pthread_self(), "busy"));
  CHECK(!pthread_join(thread, NULL));
}

static void* keep_busy(void* unused) {
  while (!is_done) {
    for (int i = 0; i < 50; i++) map_once(NULL);
    map_on_new_thread();
    from_many_stacks(6, churn, 32);
  }
  return unused;
}

int main(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) CHECK(!pthread_create(&threads[i], NULL, keep_busy, NULL));
  for (int i = 0; i < 20; i++) {
    const pid_t pid = fork();
    if (pid == 0) {
      map_on_new_thread();
      from_many_stacks(4, site_child, 32);
      _exit(0);
    }
    CHECK(exit_status_of(pid) == 0);
  }
  is_done = 1;
  for (int i = 0; i < 2; i++) CHECK(!pthread_join(threads[i], NULL));
  puts("ok");
}
