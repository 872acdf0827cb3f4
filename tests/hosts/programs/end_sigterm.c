// A service with no handler is stopped by SIGTERM. Like many runtimes, it first looks
// at whether anybody else has claimed the signal.
// signal: 15
// expect: site_work allocations=1000 bytes=64000 live_allocations=10 live_bytes=640
#include <signal.h>

#include "tests/program.h"

SITE(site_work)

int main(void) {
  puts("working");
  fflush(stdout);
  for (int i = 0; i < 1000; i++) {
    void* p = site_work(64);
    if (i % 100) free(p);
  }
  struct sigaction current;
  CHECK(!sigaction(SIGTERM, NULL, &current) && current.sa_handler == SIG_DFL);
  kill(getpid(), SIGTERM);
  for (;;) pause();
}
