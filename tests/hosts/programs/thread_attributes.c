// Threads run on a stack of the program's own, which it then unmaps; inherit its signal mask; or fail to start.
// expect: site_worker allocations=2000 bytes=64000 live_allocations=20 live_bytes=640
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "tests/program.h"

SITE(site_worker)

static void* worker(void* arg) {
  keep_one_of(100, site_worker, 32);
  sigset_t mask;
  CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &mask) && sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
  return arg;
}

int main(void) {
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR1);
  CHECK(!pthread_sigmask(SIG_SETMASK, &mask, NULL));
  const size_t size = 1 << 16;
  for (int i = 0; i < 20; i++) {
    pthread_attr_t own, impossible;
    pthread_t thread;
    CHECK(!pthread_attr_init(&impossible) && !pthread_attr_setstacksize(&impossible, (size_t)1 << 60));
    CHECK(pthread_create(&thread, &impossible, worker, NULL) == EAGAIN);

    void* stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void* result = NULL;
    CHECK(!pthread_attr_init(&own) && !pthread_attr_setstack(&own, stack, size));
    CHECK(!pthread_create(&thread, &own, worker, stack) && !pthread_join(thread, &result) && result == stack);
    CHECK(!mprotect(stack, size, PROT_NONE));
  }
  puts("ok");
}
