// Allocates a known amount, from 2^LEVELS more stacks if asked, and tells what it saw on the way.
// usage: known_work [LEVELS]
#include <sys/auxv.h>

#include "tests/many_stacks.h"

SITE(site_work)
SITE(site_spread)

int main(int argc, char** argv) {
  CHECK(write(STDERR_FILENO, "main begins\n", 12) == 12);
  keep_one_of(1000, site_work, 2000);
  if (argc > 1) from_many_stacks(atoi(argv[1]), site_spread, 32);
  puts(getauxval(AT_SECURE) ? "secure" : "ok");
}
