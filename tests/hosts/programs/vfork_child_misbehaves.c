// A vfork child allocates, as dash's does, and after an exec that fails it calls exit, which uses up its parent's
// exit handlers.
// expect: site_borrowed allocations=10 bytes=400 live_allocations=1 live_bytes=40
// expect: site_parent allocations=10 bytes=800 live_allocations=1 live_bytes=80
#include "tests/program.h"

SITE(site_borrowed)
SITE(site_parent)

int main(void) {
  const pid_t pid = vfork();
  if (pid == 0) {
    keep_one_of(10, site_borrowed, 40);
    execl("/nonexistent", "nonexistent", NULL);
    exit(127);
  }
  CHECK(exit_status_of(pid) == 127);
  keep_one_of(10, site_parent, 80);
  puts("ok");
}
