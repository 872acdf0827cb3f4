// A job is killed outright, as when memory runs out, shortly after its last allocation.
// signal: 9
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
  usleep(200000);
  kill(getpid(), SIGKILL);
  for (;;) pause();
}
