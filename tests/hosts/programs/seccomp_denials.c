// A worker installs a filter that denies opening files and starting processes, and goes on allocating.
// report: recovered
// expect: site_before allocations=100 bytes=3200 live_allocations=1 live_bytes=32
// expect: site_after allocations=100000 bytes=6400000 live_allocations=1 live_bytes=64
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/program.h"

#define DENY(number) \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

SITE(site_before)
SITE(site_after)

int main(void) {
  keep_one_of(100, site_before, 32);
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
#ifdef __x86_64__
      DENY(SYS_open),
      DENY(SYS_vfork),
#endif
      DENY(SYS_openat),
      DENY(SYS_clone),
      DENY(SYS_clone3),
      DENY(SYS_execve),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
  CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
  keep_one_of(100000, site_after, 64);
  puts("ok");
}
