// Spins with a pattern in every register and in the red zone until SIGTERM, and then checks them, errno and its
// signal mask. Prints how many SIGRTMIN it got.
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>

#include "tests/program.h"

volatile int is_done;
static volatile sig_atomic_t signals;
void spin(void);

static void fill(unsigned char* bytes, size_t size) {
  for (size_t i = 0; i < size; i++) bytes[i] = (unsigned char)(random() | 1);
}

#ifdef __x86_64__
#include <cpuid.h>

enum { kGeneral = 15, kRedZone = 16, kStateBytes = 16384, kDirection = 0x400, kVectorParts = 0xe7 };

uint64_t words_before[kGeneral + kRedZone], words_after[kGeneral + kRedZone], flags_after;
_Alignas(64) unsigned char state_before[kStateBytes], state_after[kStateBytes];

__asm__(
    ".intel_syntax noprefix\n"
    ".macro each_register operation\n"
    "  .set index, 0\n"
    "  .irp name, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
    "    \\operation \\name\n"
    "    .set index, index + 8\n"
    "  .endr\n"
    ".endm\n"
    ".macro load name; mov \\name, [rip + words_before + index]; .endm\n"
    ".macro store name; mov [rip + words_after + index], \\name; .endm\n"
    ".text\n"
    "spin: .cfi_startproc\n"
    "  .irp name, rbx, rbp, r12, r13, r14, r15\n"
    "    push \\name; .cfi_adjust_cfa_offset 8; .cfi_rel_offset \\name, 0\n"
    "  .endr\n"
    "  lea rsi, [rip + words_before + 120]; lea rdi, [rsp - 128]; mov ecx, 16; rep movsq\n"
    "  mov eax, 0xe7; xor edx, edx; xrstor64 [rip + state_before]; xsave64 [rip + state_before]\n"
    "  each_register load\n"
    "  std\n"
    ".Lagain: pause; cmp dword ptr [rip + is_done], 0; je .Lagain\n"
    "  each_register store\n"
    "  mov eax, 0xe7; xor edx, edx; xsave64 [rip + state_after]\n"
    "  mov r8, [rsp - 8]; pushfq; pop qword ptr [rip + flags_after]; mov [rsp - 8], r8; cld\n"
    "  lea rdi, [rip + words_after + 120]; lea rsi, [rsp - 128]; mov ecx, 16; rep movsq\n"
    "  .irp name, r15, r14, r13, r12, rbp, rbx\n"
    "    pop \\name; .cfi_adjust_cfa_offset -8\n"
    "  .endr\n"
    "  ret; .cfi_endproc\n"
    ".att_syntax\n");

// Fills the SSE registers and, where the processor has them, those of AVX and AVX-512.
static void fill_vector_state(void) {
  unsigned enabled = 0, unused = 0;
  __asm__("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));
  __asm__ volatile("xsave64 %0" : "+m"(state_before) : "a"(kVectorParts), "d"(0));
  state_before[25] |= 0x60;  // MXCSR: round towards zero.
  fill(state_before + 160, 256);
  for (unsigned part = 2; part < 8; part++) {
    unsigned size = 0, offset = 0;
    __cpuid_count(0xd, part, size, offset, unused, unused);
    if (enabled & kVectorParts & 1U << part) fill(state_before + offset, size);
  }
  state_before[512] = enabled & kVectorParts;
}
#else
#include <sys/auxv.h>
#include <sys/prctl.h>

enum { kStateBytes = 16384, kCarry = 1 << 29 };

uint64_t words_before[29], words_after[29], flags_after;
_Alignas(16) unsigned char state_before[kStateBytes], state_after[kStateBytes];
int is_scalable;

// x29 is the one register without a pattern. The state is fpcr, and then the vector registers.
__asm__(
    ".arch_extension sve\n"
    ".macro point symbol; adrp x29, \\symbol; add x29, x29, :lo12:\\symbol; .endm\n"
    ".macro each_register operation, prefix, end, step, suffix\n"
    "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    "    .if \\n < \\end; \\operation \\prefix\\n, [x29, #\\n * \\step \\suffix]; .endif\n"
    "  .endr\n"
    ".endm\n"
    ".macro each_vector operation\n"
    "  adrp x0, is_scalable; ldr w0, [x0, :lo12:is_scalable]; cbnz w0, 1f\n"
    "  each_register \\operation, q, 32, 16; b 2f\n"
    "  1: each_register \\operation, z, 32, 1, \", mul vl\"; addvl x29, x29, #16; addvl x29, x29, #16\n"
    "  each_register \\operation, p, 16, 1, \", mul vl\"; 2:\n"
    ".endm\n"
    ".text\n"
    "spin: .cfi_startproc\n"
    "  sub sp, sp, #96; .cfi_def_cfa_offset 96\n"
    "  .irp n, 19,20,21,22,23,24,25,26,27,28,29,30\n"
    "    str x\\n, [sp, #(\\n - 19) * 8]; .cfi_rel_offset x\\n, (\\n - 19) * 8\n"
    "  .endr\n"
    "  point state_before; ldr x0, [x29], #16; msr fpcr, x0; each_vector ldr\n"
    "  point words_before; each_register ldr, x, 29, 8\n"
    "  cmp x0, x0\n"
    ".Lagain: adrp x29, is_done; ldr w29, [x29, :lo12:is_done]; cbz w29, .Lagain\n"
    "  point words_after; each_register str, x, 29, 8\n"
    "  point flags_after; mrs x0, nzcv; str x0, [x29]\n"
    "  point state_after; mrs x0, fpcr; str x0, [x29], #16; each_vector str\n"
    "  .irp n, 19,20,21,22,23,24,25,26,27,28,29,30; ldr x\\n, [sp, #(\\n - 19) * 8]; .endr\n"
    "  add sp, sp, #96; ret; .cfi_endproc\n");

static void fill_vector_state(void) {
  is_scalable = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
  state_before[2] = 0xc0;  // Round towards zero.
  fill(state_before + 16, is_scalable ? 34 * (prctl(PR_SVE_GET_VL) & PR_SVE_VL_LEN_MASK) : 32 * 16);
}
#endif

static void on_signal(int signal) {
  if (signal == SIGTERM) is_done = 1;
  if (signal == SIGRTMIN) signals++;
}

int main(void) {
  struct sigaction action = {.sa_handler = on_signal};
  sigfillset(&action.sa_mask);
  CHECK(sigaction(SIGTERM, &action, NULL) == 0 && sigaction(SIGRTMIN, &action, NULL) == 0);
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR2);
  sigprocmask(SIG_SETMASK, &mask, NULL);
  fill((unsigned char*)words_before, sizeof words_before);
  fill_vector_state();
  CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3);

  errno = EXDEV;
  spin();
  CHECK(errno == EXDEV);
  CHECK(memcmp(words_before, words_after, sizeof words_before) == 0);
#ifdef __x86_64__
  CHECK(flags_after & kDirection);
  state_before[512] = state_after[512];  // Which parts are in use; the kernel may set more.
#else
  CHECK(flags_after & kCarry);
#endif
  CHECK(memcmp(state_before, state_after, kStateBytes) == 0);
  sigprocmask(SIG_SETMASK, NULL, &mask);
  for (int signal = 1; signal <= SIGRTMAX; signal++) CHECK(sigismember(&mask, signal) == (signal == SIGUSR2));
  printf("%d\n", signals);
  return 0;
}
