// Spins with a pattern in every register and in the red zone until SIGTERM, and then checks them, errno and its
// signal mask. Prints how many SIGRTMIN it got.
#include <cpuid.h>
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>

#include "tests/program.h"

enum { kGeneral = 15, kRedZone = 16, kStateBytes = 16384, kDirection = 0x400, kVectorParts = 0xe7 };

volatile int is_done;
uint64_t words_before[kGeneral + kRedZone], words_after[kGeneral + kRedZone], flags_after;
_Alignas(64) unsigned char state_before[kStateBytes], state_after[kStateBytes];
static volatile sig_atomic_t signals;

void spin(void);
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

static void fill(unsigned char* bytes, size_t size) {
  for (size_t i = 0; i < size; i++) bytes[i] = (unsigned char)(random() | 1);
}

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
  CHECK(flags_after & kDirection);
  state_before[512] = state_after[512];  // Which parts are in use; the kernel may set more.
  CHECK(memcmp(state_before, state_after, kStateBytes) == 0);
  sigprocmask(SIG_SETMASK, NULL, &mask);
  for (int signal = 1; signal <= SIGRTMAX; signal++) CHECK(sigismember(&mask, signal) == (signal == SIGUSR2));
  printf("%d\n", signals);
  return 0;
}
