// A small tool checks errno after strtol without clearing it first; ISO C says it starts at zero.
// expect: site_table allocations=1 bytes=64 live_allocations=1 live_bytes=64
#include <errno.h>

#include "tests/program.h"

SITE(site_table)

int main(void) {
  long n = strtol("64", NULL, 10);
  CHECK(errno == 0);
  site_table(n);
  puts("ok");
}
