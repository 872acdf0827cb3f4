// A recursion that allocates at every level overflows its stack. The handler, on an alternate stack, jumps back out.
// expect: site_before allocations=10 bytes=800 live_allocations=1 live_bytes=80
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>

#include "tests/program.h"

SITE(site_before)
SITE(level)

static sigjmp_buf recovery;

static void on_overflow(int number) { siglongjmp(recovery, number); }

MARKER void descend(void) {
  free(level(16));
  descend();
  KEEP(0);
}

int main(void) {
  static char alternate[65536];
  const stack_t stack = {.ss_sp = alternate, .ss_size = sizeof alternate};
  const struct sigaction action = {.sa_handler = on_overflow, .sa_flags = SA_ONSTACK};
  const struct rlimit small = {256 << 10, 256 << 10};
  CHECK(!sigaltstack(&stack, NULL) && !sigaction(SIGSEGV, &action, NULL) && !setrlimit(RLIMIT_STACK, &small));
  keep_one_of(10, site_before, 80);
  for (volatile int round = 0; round < 20; round++) {
    if (!sigsetjmp(recovery, 1)) descend();
  }
  puts("ok");
}
