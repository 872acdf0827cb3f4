// Starts a large child by fork, a larger one by exec, and one that allocates next to nothing.
// usage: family CHILD_PROGRAM
#include <spawn.h>

#include "tests/program.h"

SITE(site_parent)
SITE(site_forked)

int main(int argc, char** argv) {
  CHECK(argc == 2);
  keep_one_of(10, site_parent, 200000);
  for (size_t size = 10; size <= 150000; size *= 15000) {
    const pid_t forked = fork();
    if (forked == 0) {
      keep_one_of(10, site_forked, size);
      return 0;
    }
    CHECK(exit_status_of(forked) == 0);
  }
  pid_t spawned = 0;
  CHECK(!posix_spawn(&spawned, argv[1], NULL, NULL, argv + 1, environ) && exit_status_of(spawned) == 0);
  const pid_t replaced = fork();
  if (replaced == 0) _exit(execv(argv[1], argv + 1));
  CHECK(exit_status_of(replaced) == 0);
}
