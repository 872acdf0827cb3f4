// A sandbox launcher enters a new user namespace, which the kernel refuses with EINVAL
// if the process has a second thread. Hosts that forbid namespaces give other errors.
// report: recovered
// expect: site_before allocations=100 bytes=3200 live_allocations=1 live_bytes=32
// expect: site_after allocations=100 bytes=6400 live_allocations=1 live_bytes=64
#include <errno.h>
#include <sched.h>

#include "tests/program.h"

SITE(site_before)
SITE(site_after)

int main(void) {
  keep_one_of(100, site_before, 32);
  CHECK(unshare(CLONE_NEWUSER) == 0 || errno != EINVAL);
  keep_one_of(100, site_after, 64);
  puts("ok");
}
