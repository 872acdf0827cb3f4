// An interpreter raises errors with longjmp, from deep calls and from a signal handler, so frames vanish unreturned.
// expect: site_value allocations=3000 bytes=96000 live_allocations=0 live_bytes=0
// expect-stack: site_value<evaluate<evaluate<evaluate<evaluate<protect<main allocations=1000
// expect-stack: site_value<on_signal allocations=1000
// expect-stack: site_value<protect<main allocations=1000
#include <setjmp.h>
#include <signal.h>

#include "tests/program.h"

SITE(site_value)

static sigjmp_buf recovery;

MARKER void on_signal(int number) {
  free(site_value(32));
  siglongjmp(recovery, number);
}

MARKER void evaluate(int depth) {
  if (depth > 1) {
    evaluate(depth - 1);
  } else {
    free(site_value(32));
    raise(SIGUSR1);
  }
  KEEP(depth);
}

MARKER void protect(void) {
  if (!sigsetjmp(recovery, 1)) evaluate(4);
  free(site_value(32));
  KEEP(0);
}

int main(void) {
  signal(SIGUSR1, on_signal);
  for (int i = 0; i < 1000; i++) protect();
  puts("ok");
}
