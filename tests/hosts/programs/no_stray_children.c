// A shell counts SIGCHLD and reaps whatever it finds, across an exec that fails and one that works.
// It also ignores SIGCHLD for a while, and expects its signal mask to survive.
// expect: site_image allocations=20 bytes=2000 live_allocations=2 live_bytes=200
#include <errno.h>
#include <signal.h>

#include "tests/program.h"

SITE(site_image)

static void check_childless(void) {
  sigset_t pending, blocked;
  CHECK(!sigpending(&pending) && !sigismember(&pending, SIGCHLD));
  CHECK(!sigprocmask(SIG_BLOCK, NULL, &blocked) && sigismember(&blocked, SIGCHLD) && !sigismember(&blocked, SIGTERM));
  CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

int main(int argc, char** argv) {
  keep_one_of(10, site_image, 100);
  if (argc > 1) {
    check_childless();
    signal(SIGCHLD, SIG_IGN);
    puts(argv[1]);
    return 0;
  }
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  CHECK(!sigprocmask(SIG_SETMASK, &child, NULL));
  CHECK(execl("/dev/null", "null", NULL) == -1);
  check_childless();
  char self[PATH_MAX];
  execl(own_path(self, ""), self, "ok", NULL);
  return 1;
}
