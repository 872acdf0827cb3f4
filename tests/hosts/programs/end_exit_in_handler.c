// Workers leave by _exit from a timer's handler, which interrupts them in the middle of malloc or free.
// expect: site_work allocations=2000 bytes=128000 live_allocations=20 live_bytes=1280
#include <signal.h>

#include "tests/program.h"

SITE(site_work)
SITE(churn)

int main(void) {
  signal(SIGALRM, _exit);
  for (int i = 0; i < 20; i++) {
    const pid_t pid = fork();
    if (pid == 0) {
      keep_one_of(100, site_work, 64);
      ualarm(300 + 37 * i, 0);
      for (size_t size = 0;; size++) free(churn(size % 200000));
    }
    CHECK(exit_status_of(pid) == SIGALRM);
  }
  puts("ok");
}
