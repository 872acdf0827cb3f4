// A service detaches with daemon(3), whose fork and _exit happen inside libc, out of any hook's sight.
// expect: site_foreground allocations=10 bytes=1000 live_allocations=1 live_bytes=100
// expect: site_background allocations=10 bytes=2000 live_allocations=1 live_bytes=200
#include <sys/prctl.h>

#include "tests/program.h"

SITE(site_foreground)
SITE(site_background)

int main(void) {
  CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
  if (fork() == 0) {
    keep_one_of(10, site_foreground, 100);
    CHECK(!daemon(0, 0));
    keep_one_of(10, site_background, 200);
    return 0;
  }
  int status, children = 0;
  for (; wait(&status) > 0; children++) CHECK(status == 0);
  CHECK(children == 2);
  puts("ok");
}
