// A launcher's threads have ended by the time that it enters new namespaces, which the kernel refuses with EINVAL
// to a process with a second thread. Its first child must be process 1 of the new namespace.
// report: recovered
// expect: site_thread allocations=100000 bytes=3200000 live_allocations=1 live_bytes=32
// expect: site_after allocations=100000 bytes=6400000 live_allocations=1 live_bytes=64
// expect: site_init allocations=10 bytes=160 live_allocations=1 live_bytes=16
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>

#include "tests/program.h"

SITE(site_thread)
SITE(site_after)
SITE(site_init)

static void* worker(void* arg) {
  keep_one_of(100000, site_thread, 32);
  return arg;
}

int main(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, worker, NULL) && !pthread_join(thread, NULL));
  // A joined thread lingers in the kernel for a moment.
  int result = -1;
  for (int tries = 0; tries < 200 && (result = unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID)); tries++)
    usleep(10000);
  CHECK(result == 0);
  CHECK(!setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS));
  keep_one_of(100000, site_after, 64);
  const pid_t pid = fork();
  if (pid == 0) {
    keep_one_of(10, site_init, 16);
    return getpid();
  }
  CHECK(exit_status_of(pid) == 1);
  puts("ok");
}
