// Workers do everything for the first time with 5 KiB of stack left: allocate from new stacks, and exit or exec.
// expect: site_cramped allocations=512 bytes=16384 live_allocations=0 live_bytes=0
// flags: -Wl,-z,now
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/many_stacks.h"

SITE(site_cramped)

static void work(int ends_by_exec) {
  from_many_stacks(8, site_cramped, 32);
  if (ends_by_exec) execlp("true", "true", NULL);
  exit(0);
}

int main(void) {
  char* area = mmap(NULL, 3 * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(area != MAP_FAILED && !mprotect(area, getpagesize(), PROT_NONE));
  for (int ends_by_exec = 0; ends_by_exec < 2; ends_by_exec++) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = area + getpagesize(), .ss_size = 5 << 10};
    makecontext(&context, (void (*)(void))work, 1, ends_by_exec);
    const pid_t pid = fork();
    if (pid == 0) setcontext(&context);
    CHECK(exit_status_of(pid) == 0);
  }
  puts("ok");
}
