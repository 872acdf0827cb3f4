// A steady cache, a slow leak and heavy churn, until its input ends. Given an "x", it starts itself again by exec.
#include <poll.h>

#include "tests/program.h"

SITE(cache_block)
SITE(leak_block)
SITE(big_churn)
SITE(small_churn)
SITE(after_exec)

MARKER void warm_images(void) { KEEP(cache_block(30 << 20)); }
MARKER void warm_pages(void) { KEEP(cache_block(10 << 20)); }

int main(int argc, char** argv) {
  warm_images();
  warm_pages();
  if (argc > 1) KEEP(after_exec(50 << 20));
  CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
  for (struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN}; poll(&input, 1, 10) <= 0;) {
    KEEP(leak_block(2000));
    free(big_churn(100000));
    for (int i = 0; i < 20; i++) free(small_churn(16));
  }
  char command = 0;
  if (read(STDIN_FILENO, &command, 1) == 1 && command == 'x') execl(argv[0], argv[0], "again", (char*)NULL);
  return 0;
}
