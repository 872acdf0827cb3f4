// An executable whose malloc and free begin with the instructions in PROLOGUE, and keep registers that no caller may
// usually count on. For each line of input it keeps one block in ten.
// flags: -mno-red-zone -fno-builtin
#include <stdint.h>
#include <string.h>

#include "tests/program.h"

#ifndef PROLOGUE
#define PROLOGUE ""
#endif

_Alignas(16) char arena[16 << 20];
size_t used;

#define FUNCTION(name, body)                                                                               \
  ".balign 16\n.globl " name "\n.type " name ", @function\n" name ":\n.cfi_startproc\n" PROLOGUE "\n" body \
  "\n.cfi_endproc\n.size " name ", . - " name "\n"

__asm__(".text\nnothing: ret\n" FUNCTION("malloc",
                                         "lea 16(%rdi), %rax\nand $-16, %rax\nlock xadd %rax, used(%rip)\n"
                                         "push %rcx\nlea arena(%rip), %rcx\nadd %rcx, %rax\npop %rcx\nret")
            FUNCTION("free", "nopl 0(%rax,%rax)\nret"));

OPAQUE void* calloc(size_t count, size_t size) { return malloc(count * size); }
OPAQUE void* realloc(void* old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }

MARKER void* site_work(size_t size) {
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
}

int main(void) {
  for (char line[16]; puts("ok"), fflush(stdout), fgets(line, sizeof line, stdin);) keep_one_of(10, site_work, 2000);
}
