// A sandboxed worker forbids itself files, descriptors and processes, as OpenSSH's does, and goes on allocating.
// report: recovered
// expect: site_before allocations=100 bytes=3200 live_allocations=1 live_bytes=32
// expect: site_after allocations=100000 bytes=6400000 live_allocations=1 live_bytes=64
#include <sys/resource.h>

#include "tests/program.h"

SITE(site_before)
SITE(site_after)

int main(void) {
  keep_one_of(100, site_before, 32);
  puts("entering the sandbox");
  fflush(stdout);
  const struct rlimit none = {0, 0};
  CHECK(!setrlimit(RLIMIT_FSIZE, &none) && !setrlimit(RLIMIT_NOFILE, &none) && !setrlimit(RLIMIT_NPROC, &none));
  keep_one_of(100000, site_after, 64);
}
