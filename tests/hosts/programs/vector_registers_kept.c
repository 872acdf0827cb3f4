// The loader calls malloc and free from a TLS descriptor's slow path, where its caller has live values in the vector
// registers. This fills them, all 256 bits where there is AVX, and prints those that any call changed. glibc's own
// code uses the first two.
// flags on x86_64: -mno-red-zone
// flags: -fno-builtin-memcpy -fno-builtin-memcmp
// expect: site_probe allocations=40000 live_allocations=20000
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned char before[16][32], after[16][32];
static unsigned changed;

#ifdef __x86_64__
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
#else
#define FOURS                                                                                                    \
  ".irp four, v0.16b-v3.16b, v4.16b-v7.16b, v8.16b-v11.16b, v12.16b-v15.16b, v16.16b-v19.16b, v20.16b-v23.16b, " \
  "v24.16b-v27.16b, v28.16b-v31.16b\n"

// Returns what `function(argument)` does. Its caller keeps nothing in the vector registers.
__attribute__((noipa)) static void* site_probe(void* function, long argument) {
  register long value __asm__("x0") = argument;
  register void* source __asm__("x19") = before;
  register void* target __asm__("x20") = after;
  register void* callee __asm__("x21") = function;
  __asm__ volatile(FOURS "ld1 {\\four}, [x19], #64\n.endr\nblr x21\n" FOURS "st1 {\\four}, [x20], #64\n.endr"
                   : "+r"(value), "+r"(source), "+r"(target)
                   : "r"(callee)
                   : "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
                     "x16", "x17", "x18", "x30", "cc", "memory");
  void* const result = (void*)value;
  for (int i = 1; i < 16; i++) changed |= (unsigned)(memcmp(before[i], after[i], 32) != 0) << i;
  return result;
}
#endif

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
