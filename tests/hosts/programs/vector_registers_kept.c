// The loader calls malloc and free from a TLS descriptor's slow path, where its caller has live values in the vector
// registers. This fills them, all 256 bits where there is AVX, and prints those that any call changed. glibc's own
// code uses the first two.
// flags: -mno-red-zone -fno-builtin-memcpy -fno-builtin-memcmp
// expect: site_probe allocations=40000 live_allocations=20000
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EACH(X) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define LOAD_WIDE(n) "vmovdqu " #n "*32(%%rbx), %%ymm" #n "\n"
#define STORE_WIDE(n) "vmovdqu %%ymm" #n ", " #n "*32(%%r12)\n"
#define LOAD(n) "movdqu " #n "*32(%%rbx), %%xmm" #n "\n"
#define STORE(n) "movdqu %%xmm" #n ", " #n "*32(%%r12)\n"
#define CLOBBER(n) "xmm" #n,
#define CALL_BETWEEN(load, store)                         \
  __asm__ volatile(EACH(load) "call *%%rax\n" EACH(store) \
                   : "+a"(function), "+D"(argument)       \
                   : "b"(before), "r"(target)             \
                   : EACH(CLOBBER) "xmm0", "xmm1", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "memory")

static unsigned char before[16][32], after[16][32];
static unsigned changed;

// Returns what `function(argument)` does.
__attribute__((noinline)) static void* site_probe(void* function, long argument) {
  memcpy(after, before, sizeof after);
  const int has_avx = __builtin_cpu_supports("avx");
  register void* target __asm__("r12") = after;
  if (has_avx) {
    CALL_BETWEEN(LOAD_WIDE, STORE_WIDE);
  } else {
    CALL_BETWEEN(LOAD, STORE);
  }
  for (int i = 2; i < 16; i++) changed |= (unsigned)(memcmp(before[i], after[i], 32) != 0) << i;
  return function;
}

int main(void) {
  for (size_t i = 0; i < sizeof before; i++) before[i / 32][i % 32] = (unsigned char)(i * 7 + 1);
  void* volatile first = malloc(100);
  free(first);
  for (int i = 0; i < 40000; i++) {
    void* block = site_probe(malloc, 16 + i % 900);
    if (i % 2 == 0) site_probe(free, (long)block);
    if (i % 8000 == 0) usleep(20000);
  }
  printf("changed: %x\n", changed);
}
