// A forked child's first allocation, and each process's exit, happen on a coroutine with 1 KiB of stack.
// flags: -Wl,-z,now
// expect: site_last allocations=3 bytes=3000
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __x86_64__
enum { STACK_BYTES = 1024 };
#else
enum { STACK_BYTES = 2048 };  // Every frame saves about twice as many registers.
#endif

static void* volatile sink;
static void (*leave)(int);

__attribute__((noinline)) static void site_last(void) {
  sink = malloc(1000);
  leave(0);
}

static void end_on_coroutine(void (*how)(int)) {
  static ucontext_t coroutine;
  char* pages = mmap(NULL, 2 * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, getpagesize(), PROT_NONE);
  leave = how;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = pages + getpagesize(), .ss_size = STACK_BYTES};
  makecontext(&coroutine, site_last, 0);
  setcontext(&coroutine);
}

int main(void) {
  free(sink = malloc(100));
  for (int child = 0; child < 2; child++) {
    int status = -1;
    if (fork() == 0) end_on_coroutine(child == 0 ? _exit : quick_exit);
    wait(&status);
    if (status != 0) return 1;
  }
  end_on_coroutine(exit);
}
