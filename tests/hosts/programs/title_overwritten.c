// A server sets its process title by overwriting its arguments and environment, as nginx and PostgreSQL do,
// and then forks a worker.
// expect: site_master allocations=10 bytes=1000 live_allocations=1 live_bytes=100
// expect: site_worker allocations=10 bytes=2000 live_allocations=1 live_bytes=200
#include <string.h>

#include "tests/program.h"

SITE(site_master)
SITE(site_worker)

int main(int argc, char** argv) {
  for (int i = 0; i < argc; i++) memset(argv[i], 'x', strlen(argv[i]));
  for (char** entry = environ; *entry; entry++) memset(*entry, 'x', strlen(*entry));
  environ = NULL;
  keep_one_of(10, site_master, 100);
  const pid_t pid = fork();
  if (pid == 0) {
    keep_one_of(10, site_worker, 200);
    return 0;
  }
  CHECK(exit_status_of(pid) == 0);
  puts("ok");
}
