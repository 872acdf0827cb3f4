// A program closes every descriptor but the first three, changes folder, wipes its environment and sets a umask
// that forbids everything. Then it allocates from many new stacks.
// expect: site_work allocations=8192 bytes=262144 live_allocations=0 live_bytes=0
#include <sys/stat.h>

#include "tests/many_stacks.h"

SITE(site_work)

int main(void) {
  closefrom(3);
  CHECK(!mkdir("gone", 0700) && !chdir("gone") && !rmdir("../gone"));
  CHECK(!clearenv());
  umask(0777);
  from_many_stacks(13, site_work, 32);
  CHECK(dup(0) == 3);
  puts("ok");
}
