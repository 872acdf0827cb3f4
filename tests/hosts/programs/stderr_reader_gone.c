// A pipeline's reader has left, so anything written to standard error would end this process with SIGPIPE.
// The program itself writes nothing there.
// expect: site_work allocations=100 bytes=6400 live_allocations=1 live_bytes=64
#include "tests/program.h"

SITE(site_work)

int main(int argc, char** argv) {
  if (argc > 1) {
    keep_one_of(100, site_work, 64);
    puts(argv[1]);
    return 0;
  }
  int ends[2];
  char self[PATH_MAX];
  CHECK(!pipe(ends) && !close(ends[0]) && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
  // The next image complains of this name, and takes itself for a first process.
  setenv("HEAPMON_NO_SUCH_SETTING", "1", 1);
  unsetenv("HEAPMON_SESSION");
  execl(own_path(self, ""), self, "ok", NULL);
  return 1;
}
