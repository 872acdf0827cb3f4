// A server locks itself into an empty folder, where neither its binaries nor its profile can be found by name.
// report: recovered
// expect: site_before allocations=100 bytes=3200 live_allocations=1 live_bytes=32
// expect: site_jailed allocations=4096 bytes=262144 live_allocations=0 live_bytes=0
#include <sched.h>
#include <sys/stat.h>

#include "tests/many_stacks.h"

SITE(site_before)
SITE(site_jailed)

int main(void) {
  keep_one_of(100, site_before, 32);
  CHECK(!mkdir("jail", 0700));
  CHECK(getuid() == 0 || !unshare(CLONE_NEWUSER));
  CHECK(!chroot("jail") && !chdir("/"));
  from_many_stacks(12, site_jailed, 64);
  puts("ok");
}
