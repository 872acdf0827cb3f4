// Forks a worker that shuts itself in before its first allocation, and then allocates.
// usage: confined_worker user|filter|parents_filter BYTES [kill|exec]
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "tests/program.h"

SITE(site_worker)

static void install_filter(void) {
  struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const struct sock_fprog filter = {1, &allow};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

int main(int argc, char** argv) {
  CHECK(argc >= 3);
  if (strcmp(argv[1], "parents_filter") == 0) install_filter();
  if (fork() != 0) return wait(NULL) < 0;
  if (strcmp(argv[1], "user") == 0) CHECK(setuid(65534) == 0);
  if (strcmp(argv[1], "filter") == 0) install_filter();
  CHECK(site_worker(strtoul(argv[2], NULL, 10)));
  if (argc > 3 && strcmp(argv[3], "kill") == 0) raise(SIGKILL);
  if (argc > 3) execl("/bin/true", "true", NULL);
  return 0;
}
