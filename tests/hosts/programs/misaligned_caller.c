// Hand-written code calls the allocator and mmap with the stack 8 bytes off its alignment, which glibc bears.
// expect: site_odd allocations=3000 bytes=3000000 live_allocations=1500
#include <stdlib.h>
#include <sys/mman.h>

// Calls `function` with the other arguments, and without the usual adjustment of the stack.
void* call_misaligned(long a, long b, long c, long d, long e, void* function);
__asm__(
    ".text\n"
    ".type call_misaligned, @function\n"
    "call_misaligned:\n"
    ".cfi_startproc\n"
    "mov %r9, %rax\n"
    "xor %r9d, %r9d\n"
    "call *%rax\n"
    "ret\n"
    ".cfi_endproc\n"
    ".size call_misaligned, . - call_misaligned\n");

static void* volatile sink;

__attribute__((noinline)) static void site_odd(void) { sink = call_misaligned(1000, 0, 0, 0, 0, malloc); }

int main(void) {
  for (int i = 0; i < 3000; i++) {
    site_odd();
    if (i % 2 == 0) call_misaligned((long)sink, 0, 0, 0, 0, free);
  }
  sink = call_misaligned(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, mmap);
  call_misaligned((long)sink, 4096, 0, 0, 0, munmap);
}
