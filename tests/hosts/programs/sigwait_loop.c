// A server blocks every signal in main and collects them with sigwait. Any thread that
// left them unblocked would take the default action and kill the process.
// expect: site_event allocations=30 bytes=1200 live_allocations=0 live_bytes=0
#include <pthread.h>
#include <signal.h>

#include "tests/program.h"

SITE(site_event)

int main(void) {
  free(site_event(40));
  sigset_t all, before;
  sigfillset(&all);
  CHECK(!pthread_sigmask(SIG_BLOCK, &all, &before));
  const int signals[] = {SIGHUP, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPROF, SIGRTMIN};
  for (int i = 0; i < 29; i++) {
    int sent = signals[i % 7], got;
    CHECK(!sigismember(&before, sent));
    CHECK(!kill(getpid(), sent));
    free(site_event(40));
    usleep(1000);
    CHECK(!sigwait(&all, &got) && got == sent);
  }
  puts("ok");
}
