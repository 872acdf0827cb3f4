// An exec fails only once the kernel has read the file. The program goes on, and later crashes.
// expect: site_before allocations=10 bytes=400 live_allocations=1 live_bytes=40
// expect: site_after allocations=10 bytes=800 live_allocations=1 live_bytes=80
// signal: 6
#include <errno.h>
#include <fcntl.h>

#include "tests/program.h"

SITE(site_before)
SITE(site_after)

int main(void) {
  keep_one_of(10, site_before, 40);
  CHECK(!close(open("empty", O_CREAT | O_WRONLY, 0700)));
  CHECK(execl("./empty", "empty", NULL) == -1 && errno == ENOEXEC);
  keep_one_of(10, site_after, 80);
  abort();
}
