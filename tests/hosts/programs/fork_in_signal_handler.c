// A watchdog's handler interrupts a loop of allocations, and forks a child that leaves at once.
// expect: site_before allocations=10 bytes=400 live_allocations=1 live_bytes=40
// expect: site_after allocations=10 bytes=800 live_allocations=1 live_bytes=80
#include <errno.h>
#include <signal.h>

#include "tests/program.h"

SITE(site_before)
SITE(site_after)
SITE(churn)

static volatile sig_atomic_t forks;

static void on_alarm(int number) {
  const int saved_errno = errno;
  const pid_t pid = _Fork();
  if (pid == 0) _exit(number);
  CHECK(exit_status_of(pid) == number);
  if (++forks < 20) ualarm(500, 0);
  errno = saved_errno;
}

int main(void) {
  keep_one_of(10, site_before, 40);
  signal(SIGALRM, on_alarm);
  ualarm(500, 0);
  while (forks < 20) free(churn(64));
  keep_one_of(10, site_after, 80);
  puts("ok");
}
