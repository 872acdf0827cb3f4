// Hand-written code calls the allocator and mmap with the stack 8 bytes off its alignment, which glibc bears.
// expect: site_odd allocations=3000 bytes=3000000 live_allocations=1500
#include <stdlib.h>
#include <sys/mman.h>

// Calls `function` with the other arguments, and without the usual adjustment of the stack.
void* call_misaligned(long a, long b, long c, long d, long e, void* function);
#ifdef __x86_64__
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
#else
// The processor forbids that. Hand-written code may keep its return address in another register instead.
__asm__(
    ".text\n"
    ".type call_misaligned, %function\n"
    "call_misaligned:\n"
    ".cfi_startproc\n"
    "str x19, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16\n"
    "mov x19, x30; .cfi_register x30, x19\n"
    "mov x9, x5; mov x5, #0; blr x9\n"
    "mov x30, x19; .cfi_restore x30\n"
    "ldr x19, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x19\n"
    "ret\n"
    ".cfi_endproc\n"
    ".size call_misaligned, . - call_misaligned\n");
#endif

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
