// A POSIX timer runs each expiry on a new thread, which libc starts by itself.
// expect: site_tick allocations=500 bytes=20000 live_allocations=50 live_bytes=2000
#include <semaphore.h>
#include <signal.h>
#include <time.h>

#include "tests/program.h"

SITE(site_tick)

static void tick(union sigval done) {
  keep_one_of(10, site_tick, 40);
  sem_post(done.sival_ptr);
}

int main(void) {
  static sem_t done;
  sem_init(&done, 0, 0);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = tick, .sigev_value.sival_ptr = &done};
  timer_t timer;
  CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer));
  for (int i = 0; i < 50; i++) {
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 100000}, NULL));
    while (sem_wait(&done)) continue;
  }
  puts("ok");
}
