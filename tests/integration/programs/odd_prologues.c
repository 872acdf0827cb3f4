// An executable whose malloc and free begin with the instructions in PROLOGUE, and keep registers that no caller may
// usually count on. For each line of input it keeps one block in ten.
// flags: -fno-builtin
// flags on x86_64: -mno-red-zone
#include <stdint.h>
#include <string.h>

#include "tests/program.h"

#ifndef PROLOGUE
#define PROLOGUE ""
#endif

_Alignas(16) char arena[16 << 20];
size_t used;

#define FUNCTION(name, body)                                                                               \
  ".balign 16\n.globl " name "\n.type " name ", %function\n" name ":\n.cfi_startproc\n" PROLOGUE "\n" body \
  "\n.cfi_endproc\n.size " name ", . - " name "\n"

#ifdef __x86_64__
__asm__(".text\nnothing: ret\n" FUNCTION("malloc",
                                         "lea 16(%rdi), %rax\nand $-16, %rax\nlock xadd %rax, used(%rip)\n"
                                         "push %rcx\nlea arena(%rip), %rcx\nadd %rcx, %rax\npop %rcx\nret")
            FUNCTION("free", "nopl 0(%rax,%rax)\nret"));
#else
__asm__(".text\nnothing: ret\n.balign 8\nsixteen: .quad 16\n" FUNCTION(
    "malloc",
    "add x0, x0, #16; and x0, x0, #-16; adrp x16, used; add x16, x16, :lo12:used\n"
    ".arch_extension lse; ldadd x0, x0, [x16]; adrp x16, arena; add x16, x16, :lo12:arena; add x0, x0, x16; ret")
            FUNCTION("free", "nop; ret"));
#endif

OPAQUE void* calloc(size_t count, size_t size) { return malloc(count * size); }
OPAQUE void* realloc(void* old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }

MARKER void* site_work(size_t size) {
#ifdef __x86_64__
  register uintptr_t r8 __asm__("r8") = 8;
  register uintptr_t r11 __asm__("r11") = 11;
  uintptr_t rcx = 3;
  uintptr_t rsi = 4;
  void* block = NULL;
  __asm__ volatile("call malloc"
                   : "=a"(block), "+D"(size), "+c"(rcx), "+S"(rsi), "+r"(r8), "+r"(r11)
                   :
                   : "memory", "cc");
  CHECK(r8 == 8 && r11 == 11 && rcx == 3 && rsi == 4);
  return block;
#else
  register uintptr_t block __asm__("x0") = size;
  register uintptr_t x1 __asm__("x1") = 1;
  register uintptr_t x8 __asm__("x8") = 8;
  register uintptr_t x15 __asm__("x15") = 15;
  __asm__ volatile("bl malloc" : "+r"(block), "+r"(x1), "+r"(x8), "+r"(x15) : : "x16", "x17", "x30", "memory", "cc");
  const uintptr_t result = block;
  CHECK(x1 == 1 && x8 == 8 && x15 == 15);
  return (void*)result;
#endif
}

int main(void) {
  for (char line[16]; puts("ok"), fflush(stdout), fgets(line, sizeof line, stdin);) keep_one_of(10, site_work, 2000);
}
