// A chain of wrappers replaces itself through each exec function in turn, and checks what it was passed.
// expect: site_image allocations=110 bytes=11000 live_allocations=11 live_bytes=1100
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "tests/program.h"

SITE(site_image)

int main(int argc, char** argv) {
  const int step = argc > 1 ? atoi(argv[1]) : 0;
  CHECK(step == 0 || (argc == 3 && !strcmp(argv[2], "two words") && !strcmp(getenv("STEP"), argv[1])));
  keep_one_of(10, site_image, 100);

  char self[PATH_MAX], next[16];
  own_path(self, "");
  snprintf(next, sizeof next, "%d", step + 1);
  setenv("STEP", next, 1);
  char* arguments[] = {self, next, "two words", NULL};
  if (step == 0) execl(self, self, next, "two words", NULL);
  if (step == 1) execlp(self, self, next, "two words", NULL);
  if (step == 2) execle(self, self, next, "two words", NULL, environ);
  if (step == 3) execv(self, arguments);
  if (step == 4) execvp(self, arguments);
  if (step == 5) execvpe(self, arguments, environ);
  if (step == 6) execve(self, arguments, environ);
  if (step == 7) fexecve(open(self, O_RDONLY | O_CLOEXEC), arguments, environ);
  if (step == 8) execveat(AT_FDCWD, self, arguments, environ, 0);
  if (step == 9) syscall(SYS_execve, self, arguments, environ);
  CHECK(step == 10);
  puts("ok");
}
