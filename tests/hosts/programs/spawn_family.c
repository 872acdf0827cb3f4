// A build driver starts helpers with vfork, posix_spawn, system and popen; one does not exist.
// expect: site_before allocations=1 bytes=100 live_allocations=1 live_bytes=100
// expect: site_helper allocations=40 bytes=2000 live_allocations=8 live_bytes=400
// expect: site_after allocations=10 bytes=2000 live_allocations=1 live_bytes=200
#include <errno.h>
#include <spawn.h>
#include <string.h>

#include "tests/program.h"

SITE(site_before)
SITE(site_helper)
SITE(site_after)

MARKER pid_t launch(const char* path, char** args) {
  pid_t pid = vfork();
  if (pid == 0) {
    execv(path, args);
    _exit(127);
  }
  return pid;
}

int main(int argc, char** argv) {
  if (argc > 1) {
    for (int i = 0; i < 10; i++) {
      void* p = site_helper(50);
      if (i >= 2) free(p);
    }
    puts(argv[1]);
    return 0;
  }
  char self[PATH_MAX], line[64];
  own_path(self, "");
  site_before(100);
  CHECK(exit_status_of(launch(self, (char*[]){self, "vfork", NULL})) == 0);
  CHECK(exit_status_of(launch("/nonexistent/helper", (char*[]){"helper", NULL})) == 127);
  pid_t pid;
  CHECK(!posix_spawn(&pid, self, NULL, NULL, (char*[]){self, "posix_spawn", NULL}, environ) &&
        exit_status_of(pid) == 0);
  setenv("HELPER", self, 1);
  CHECK(system("\"$HELPER\" system") == 0);
  FILE* pipe = popen("\"$HELPER\" popen", "r");
  CHECK(pipe && fgets(line, sizeof line, pipe) && !strcmp(line, "popen\n") && fgetc(pipe) == EOF);
  CHECK(pclose(pipe) == 0);
  CHECK(wait(NULL) == -1 && errno == ECHILD);
  keep_one_of(10, site_after, 200);
  puts("ok");
}
