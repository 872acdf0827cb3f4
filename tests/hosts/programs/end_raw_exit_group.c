// A language runtime ends the process with the system call itself.
// exit: 6
// report: recovered
// expect: site_work allocations=1000 bytes=64000 live_allocations=1 live_bytes=64
#include <sys/syscall.h>

#include "tests/program.h"

SITE(site_work)

int main(void) {
  keep_one_of(1000, site_work, 64);
  syscall(SYS_exit_group, 6);
}
