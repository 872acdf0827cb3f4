// A classic daemon: fork twice, chdir("/"), close every descriptor, open its own files.
// The launcher stays behind as a supervisor and checks the files once the daemon has gone.
// expect: site_launcher allocations=1 bytes=100 live_allocations=1 live_bytes=100
// expect: site_daemon allocations=20000 bytes=960000 live_allocations=20 live_bytes=960
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>

#include "tests/program.h"

SITE(site_launcher)
SITE(site_daemon)

enum { FILES = 16, LINES = 20 };
static char dir[] = "/tmp/daemonize-XXXXXX";
static const char* name(int i) {
  static char path[64];
  snprintf(path, sizeof path, "%s/%d", dir, i);
  return path;
}
static void serve(void) {
  CHECK(!chdir("/"));
  closefrom(0);
  for (int fd = 0; fd < 3; fd++) CHECK(open("/dev/null", O_RDWR) == fd);
  for (int i = 0; i < FILES; i++) CHECK(open(name(i), O_WRONLY | O_CREAT, 0600) == 3 + i);
  for (int line = 0; line < LINES; line++) {
    keep_one_of(1000, site_daemon, 48);
    for (int i = 0; i < FILES; i++) CHECK(write(3 + i, "record\n", 7) == 7);
    usleep(1000);
  }
  exit(0);
}

int main(void) {
  site_launcher(100);
  CHECK(mkdtemp(dir) && !prctl(PR_SET_CHILD_SUBREAPER, 1));
  if (fork() == 0) {
    CHECK(setsid() > 0);
    if (fork() == 0) serve();
    _exit(0);
  }
  int status, children = 0, bad = 0;
  while (wait(&status) > 0) {
    children++;
    bad += status != 0;
  }
  for (int i = 0; i < FILES; i++) {
    char text[4096] = "";
    int fd = open(name(i), O_RDONLY);
    bad += read(fd, text, sizeof text) != 7 * LINES;
    for (int line = 0; line < LINES; line++) bad += memcmp(text + 7 * line, "record\n", 7) != 0;
    close(fd);
    unlink(name(i));
  }
  rmdir(dir);
  CHECK(children == 2 && bad == 0);
  puts("ok");
}
