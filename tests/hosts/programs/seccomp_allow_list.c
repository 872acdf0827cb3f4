// A parser first denies itself one call, and then installs a filter that kills it for all but a few. It forks.
// report: recovered
// expect: site_before allocations=100 bytes=3200 live_allocations=1 live_bytes=32
// expect: site_between allocations=4096 bytes=131072 live_allocations=0 live_bytes=0
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/many_stacks.h"

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define GIVE(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ON(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), GIVE(action)
#define INSTALL(...)                                                          \
  do {                                                                        \
    struct sock_filter rules[] = {LOAD_NUMBER, __VA_ARGS__};                  \
    const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules}; \
    CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));        \
  } while (0)

SITE(site_before)
SITE(site_between)
SITE(confined)

int main(void) {
  keep_one_of(100, site_before, 32);
  CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  INSTALL(ON(openat, KILL_PROCESS), GIVE(ALLOW));
  from_many_stacks(12, site_between, 32);
  INSTALL(ON(write, ALLOW), ON(brk, ALLOW), ON(clone, ALLOW), ON(set_robust_list, ALLOW), ON(wait4, ALLOW),
          ON(exit_group, ALLOW), GIVE(KILL_PROCESS));
  const pid_t pid = fork();
  from_many_stacks(12, confined, 600);
  CHECK(pid == 0 || (exit_status_of(pid) == 0 && write(STDOUT_FILENO, "ok\n", 3) == 3));
}
