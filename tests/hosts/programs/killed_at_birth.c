// A supervisor kills each worker just as it first allocates.
// expect: site_supervisor allocations=10 bytes=400 live_allocations=1 live_bytes=40
#include <signal.h>

#include "tests/program.h"

SITE(site_supervisor)
SITE(first_block)

int main(void) {
  keep_one_of(10, site_supervisor, 40);
  for (int delay = 0; delay < 600; delay += 20) {
    int started[2];
    char byte = 0;
    CHECK(!pipe(started));
    const pid_t pid = fork();
    if (pid == 0) {
      CHECK(write(started[1], &byte, 1) == 1 && first_block(1));
      for (;;) pause();
    }
    CHECK(pid > 0 && read(started[0], &byte, 1) == 1 && !usleep(delay));
    CHECK(!kill(pid, SIGKILL) && wait(NULL) == pid && !close(started[0]) && !close(started[1]));
  }
  puts("ok");
}
