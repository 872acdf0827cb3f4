// A threaded server forks snapshot children while its workers allocate. The children free
// inherited memory and allocate their own; the atfork handlers allocate too.
// expect: site_inherited allocations=1 bytes=1000 live_allocations=1 live_bytes=1000
// expect: site_worker allocations=10000 bytes=640000 live_allocations=0 live_bytes=0
// expect: site_prepare allocations=20 bytes=320 live_allocations=0 live_bytes=0
// expect: site_atfork_child allocations=20 bytes=480 live_allocations=20 live_bytes=480
// expect: site_child allocations=40000 bytes=1280000 live_allocations=20 live_bytes=640
#include <pthread.h>
#include <stdatomic.h>

#include "tests/program.h"

SITE(site_inherited)
SITE(site_worker)
SITE(site_prepare)
SITE(site_atfork_child)
SITE(site_child)
MARKER void churn(void) {
  void* p = malloc(3000);
  KEEP(p);
  free(p);
}

static atomic_int stop;
static void* worker(void* arg) {
  for (int i = 0; i < 5000; i++) free(site_worker(64));
  while (!stop) {
    for (int i = 0; i < 256; i++) churn();
    usleep(20);
  }
  return arg;
}
static void prepare(void) { free(site_prepare(16)); }
static void in_child(void) { site_atfork_child(24); }

int main(void) {
  void* inherited = site_inherited(1000);
  pthread_atfork(prepare, NULL, in_child);
  pthread_t t[2];
  for (int i = 0; i < 2; i++) CHECK(!pthread_create(&t[i], NULL, worker, NULL));
  for (int round = 0; round < 20; round++) {
    pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid == 0) {
      free(inherited);
      keep_one_of(2000, site_child, 32);
      exit(0);
    }
    int status;
    CHECK(waitpid(pid, &status, 0) == pid && status == 0);
  }
  stop = 1;
  for (int i = 0; i < 2; i++) pthread_join(t[i], NULL);
  puts("ok");
}
