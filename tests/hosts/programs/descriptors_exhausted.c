// A server has used every descriptor that it may have, under a umask that forbids everything, when it forks a worker.
// expect: site_worker allocations=4096 bytes=131072 live_allocations=0 live_bytes=0
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/many_stacks.h"

SITE(site_worker)

int main(void) {
  const struct rlimit few = {32, 32};
  CHECK(!setrlimit(RLIMIT_NOFILE, &few));
  umask(0777);
  while (dup(STDIN_FILENO) >= 0) {
  }
  const pid_t pid = fork();
  if (pid == 0) {
    from_many_stacks(12, site_worker, 32);
    return 0;
  }
  CHECK(exit_status_of(pid) == 0);
  puts("ok");
}
