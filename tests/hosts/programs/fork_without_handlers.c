// A sandbox forks by _Fork and by raw clone, neither of which runs the atfork handlers.
// expect: site_parent allocations=20 bytes=2000 live_allocations=2 live_bytes=200
// expect: site_child allocations=3000 bytes=96000 live_allocations=3 live_bytes=96
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "tests/program.h"

SITE(site_parent)
SITE(site_child)

static int child(void* inherited) {
  free(inherited);
  keep_one_of(1000, site_child, 32);
  _exit(0);
}

int main(void) {
  void* inherited = site_parent(100);
  for (int i = 0; i < 9; i++) free(site_parent(100));

  pid_t pid = _Fork();
  if (pid == 0) child(inherited);
  CHECK(exit_status_of(pid) == 0);

  pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (pid == 0) child(inherited);
  CHECK(exit_status_of(pid) == 0);

  static _Alignas(16) char stack[1 << 16];
  CHECK(exit_status_of(clone(child, stack + sizeof stack, SIGCHLD, inherited)) == 0);

  keep_one_of(10, site_parent, 100);
  puts("ok");
}
