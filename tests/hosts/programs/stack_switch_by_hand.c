// A coroutine library switches stacks in the middle of a C function, whose unwind data then points past the new
// stack's top, into a neighbour that is later unmapped.
// expect: site_task allocations=400 bytes=12800 live_allocations=4 live_bytes=128
// expect-stack: site_task<task allocations=400
#include <string.h>
#include <sys/mman.h>

#include "tests/program.h"

SITE(site_task)

enum { STACK = 65536 };

MARKER void task(void) {
  for (int i = 0; i < 100; i++) {
    void* block = site_task(32);
    if (i > 0) free(block);
  }
}

MARKER void run_on(char* top) {
#ifdef __x86_64__
  __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call task; mov %%rbx, %%rsp"
                   : "+D"(top)
                   :
                   : "rax", "rbx", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "memory");
#else
  __asm__ volatile("mov x19, sp; mov sp, %0; bl task; mov sp, x19" : "+r"(top) : : "x19", "x20", "x30", "memory");
#endif
}

int main(void) {
  for (int filling = 0; filling < 2; filling++) {
    char* low = mmap(NULL, 2 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(low != MAP_FAILED);
    memset(low + STACK, filling, STACK);
    run_on(low + STACK);
    CHECK(!mprotect(low + STACK, STACK, PROT_NONE));
    run_on(low + STACK);
  }
  puts("ok");
}
