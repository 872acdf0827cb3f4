// A coroutine with 1 KiB of stack calls the allocator in every way, on paths that the profiler takes only rarely: new
// code, new stacks, growing tables and a passing tick. A guard page lies below the stack.
// flags: -Wl,-z,now
// expect: site_kept allocations=30000 live_allocations=30000
// expect: site_churn allocations=120000 live_allocations=0
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __x86_64__
enum { STACK_BYTES = 1024 };
#else
enum { STACK_BYTES = 2048 };  // Every frame saves about twice as many registers.
#endif

static void* volatile sink;
static ucontext_t coroutine, caller;
static int turn;

__attribute__((noinline)) static void site_kept(void) { sink = malloc(16 + turn % 3000); }

__attribute__((noinline)) static void site_churn(void) {
  free(sink = realloc(malloc(24), turn % 100 == 0 ? 300000 : 200));
  free(sink = calloc(3, 8));
  free(sink = aligned_alloc(64, 64));
}

static void work(void) {
  site_kept();
  site_churn();
  if (turn % 1000 == 0) munmap(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192);
}

int main(void) {
  free(sink = malloc(100));
  char* pages = mmap(NULL, 2 * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, getpagesize(), PROT_NONE);
  for (turn = 0; turn < 30000; turn++) {
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = pages + getpagesize(), .ss_size = STACK_BYTES};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, work, 0);
    swapcontext(&caller, &coroutine);
    if (turn % 5000 == 0) usleep(20000);
  }
}
