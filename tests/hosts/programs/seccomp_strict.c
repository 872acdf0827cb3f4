// A worker allows itself nothing but read, write and exit, and goes on allocating from the heap that it has.
// expect: site_before allocations=100 bytes=3200 live_allocations=1 live_bytes=32
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/many_stacks.h"

SITE(site_before)
SITE(confined)

int main(void) {
  keep_one_of(100, site_before, 32);
  // The kernel refuses the strict mode under a container's filter.
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
  from_many_stacks(12, confined, 600);
  CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3);
  syscall(SYS_exit, 0);
}
