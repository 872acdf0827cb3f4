// A runtime raises a signal on itself and allocates in the handler, which runs on an
// alternate stack of the recommended size.
// expect: site_report allocations=400 bytes=22400 live_allocations=0 live_bytes=0
// expect-stack: site_report<build_report<on_signal allocations=200
// expect-stack: site_report<build_report<normal_path allocations=200
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

#include "tests/program.h"

SITE(site_report)

static char* stack_base;
static size_t stack_size;
static volatile sig_atomic_t handled;

MARKER void build_report(void) {
  free(site_report(56));
  KEEP(0);
}
MARKER void on_signal(int sig) {
  CHECK((uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack_base < stack_size);
  build_report();
  handled += sig == SIGUSR1;
}
MARKER void normal_path(void) {
  build_report();
  KEEP(0);
}

int main(void) {
  const long page = getpagesize();
  stack_size = (SIGSTKSZ + page - 1) & -page;
  char* area = mmap(NULL, stack_size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(area != MAP_FAILED && !mprotect(stack_base = area + page, stack_size, PROT_READ | PROT_WRITE));
  stack_t stack = {.ss_sp = stack_base, .ss_size = stack_size};
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
  CHECK(!sigaltstack(&stack, NULL) && !sigaction(SIGUSR1, &action, NULL));
  for (int i = 0; i < 200; i++) {
    raise(SIGUSR1);
    normal_path();
  }
  CHECK(handled == 200);
  puts("ok");
}
