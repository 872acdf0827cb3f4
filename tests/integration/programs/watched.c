// Keeps 4,096,000 bytes, and then takes one step for each argument.
//   ready      prints its pid, and waits for a byte     wait      only waits
//   more       keeps 2,000,000 bytes more               close     closes every descriptor but its input
//   worker     goes on in a child, and waits for it     orphan    goes on in a child, a second after the parent's end
//   nobody     becomes that user                        jail      chroots into the folder `jail`
//   adopt      becomes a subreaper                      adopts    checks that it is one
//   childless  checks that wait and SIGCHLD see nobody  filter    installs a seccomp filter that kills for execve
//   raw-exit   ends with the system call, status 3      crash     stores through a null pointer
//   kill       raises SIGKILL                           exec ...  becomes the rest of the command line
#include <errno.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/program.h"

SITE(site_cache)
SITE(site_more)

static char* volatile nowhere;

static void ready(void) {
  char line[32];
  CHECK(write(1, line, snprintf(line, sizeof line, "%d\n", getpid())) > 0);
  CHECK(read(0, line, 1) >= 0);
}

static void forbid_exec(void) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {4, steps};
  CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

// The caller has blocked SIGCHLD. The first process of a namespace has a hidden child, which only __WALL shows.
static void check_childless(void) {
  sigset_t pending;
  CHECK(!sigpending(&pending) && !sigismember(&pending, SIGCHLD));
  CHECK(waitpid(-1, NULL, WNOHANG | (getpid() == 1 ? 0 : __WALL)) == -1 && errno == ECHILD);
}

static void go_on_in_child(int is_awaited) {
  const pid_t child = fork();
  if (child != 0) exit(is_awaited && waitpid(child, NULL, 0) != child);
  if (!is_awaited) sleep(1);
}

static void take(const char* step) {
  int adopts = 0;
  if (!strcmp(step, "ready")) ready();
  if (!strcmp(step, "more")) site_more(2000000);
  if (!strcmp(step, "worker") || !strcmp(step, "orphan")) go_on_in_child(*step == 'w');
  if (!strcmp(step, "close")) closefrom(1);
  if (!strcmp(step, "wait")) CHECK(read(0, &(char){0}, 1) >= 0);
  if (!strcmp(step, "childless")) check_childless();
  if (!strcmp(step, "nobody")) CHECK(!setgroups(0, NULL) && !setgid(65534) && !setuid(65534));
  if (!strcmp(step, "jail")) CHECK(!chroot("jail") && !chdir("/"));
  if (!strcmp(step, "filter")) forbid_exec();
  if (!strcmp(step, "adopt")) CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
  if (!strcmp(step, "adopts")) CHECK(!prctl(PR_GET_CHILD_SUBREAPER, &adopts) && adopts);
  if (!strcmp(step, "raw-exit")) __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(3));
  if (!strcmp(step, "crash")) *nowhere = 0;
  if (!strcmp(step, "kill")) raise(SIGKILL);
}

int main(int count, char** steps) {
  for (int i = 0; i < 1000; i++) site_cache(4096);
  for (int i = 1; i < count; i++) {
    if (!strcmp(steps[i], "exec")) CHECK(!execvp(steps[i + 1], steps + i + 1));
    take(steps[i]);
  }
}
