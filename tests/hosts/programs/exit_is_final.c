// Nothing happens to a program once its exit handlers have run: no thread takes another turn, and no signal arrives.
// A report's files stand in for the timer that would fire meanwhile.
// expect: site_main allocations=10 bytes=400 live_allocations=1 live_bytes=40
// exit: 3
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/inotify.h>
#include <threads.h>

#include "tests/program.h"

SITE(site_main)

static sem_t ready;

static int watch(void* unused) {
  char event[4096];
  const int folder = inotify_init();
  CHECK(inotify_add_watch(folder, ".", IN_MOVED_TO) >= 0);
  sem_post(&ready);
  CHECK(read(folder, event, sizeof event) == 0);
  return unused != NULL;
}

static void* watch_deafly(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  watch(unused);
  return NULL;
}

int main(void) {
  keep_one_of(10, site_main, 40);
  sem_init(&ready, 0, 0);
  pthread_t posix_thread;
  thrd_t c11_thread;
  CHECK(!pthread_create(&posix_thread, NULL, watch_deafly, NULL) &&
        thrd_create(&c11_thread, watch, NULL) == thrd_success);
  CHECK(!sem_wait(&ready) && !sem_wait(&ready));
  CHECK(!fcntl(open(".", O_RDONLY), F_NOTIFY, DN_CREATE));  // It raises SIGIO.
  puts("ok");
  return 3;
}
