// A batch job caps its address space at 256 MiB, uses about half of that, and starts a
// helper that runs under the same cap from its first instruction.
// expect: site_chunk allocations=256 bytes=268435456 live_allocations=0 live_bytes=0
// expect: site_too_big allocations=0 bytes=0 live_allocations=0 live_bytes=0
#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>

#include "tests/program.h"

SITE(site_chunk)
SITE(site_too_big)

static void work(void) {
  char* chunk[128];
  for (int i = 0; i < 128; i++) {
    CHECK((chunk[i] = site_chunk(1 << 20)));
    *chunk[i] = 1;
  }
  CHECK(!site_too_big(512 << 20) && errno == ENOMEM);
  for (int i = 0; i < 128; i++) free(chunk[i]);
}

int main(int argc, char** argv) {
  if (argc > 1) {
    work();
    puts(argv[1]);
    return 0;
  }
  struct rlimit cap = {256 << 20, 256 << 20};
  CHECK(!setrlimit(RLIMIT_AS, &cap));
  work();
  char self[PATH_MAX];
  own_path(self, "");
  pid_t pid;
  int status;
  CHECK(!posix_spawn(&pid, self, NULL, NULL, (char*[]){self, "helper", NULL}, environ));
  CHECK(waitpid(pid, &status, 0) == pid && status == 0);
  puts("ok");
}
