// A runtime ends its threads, the last one too, with the system call itself, which runs no destructor.
// expect: site_thread allocations=20 bytes=800 live_allocations=2 live_bytes=80
// report: recovered
#include <pthread.h>
#include <sys/syscall.h>

#include "tests/program.h"

SITE(site_thread)

static void* work(void* unused) {
  keep_one_of(10, site_thread, 40);
  syscall(SYS_exit, 0);
  return unused;
}

int main(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
  CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3);
  work(NULL);
}
