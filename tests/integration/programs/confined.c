// confined allow|deny|lack NUMBER,NUMBER,... [PROGRAM ARGUMENTS...]
// Installs a seccomp filter that kills for the other calls, or for those, or that makes those fail as an old kernel
// does. It then becomes the program. Without one, it installs the filter with its own instruction, allocates, and goes
// on allocating until its input ends.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void* volatile kept;

__attribute__((noinline)) void site_confined(void) {
  for (size_t i = 0; i < 1000; ++i) kept = malloc(4096);
}

int main(int count, char** arguments) {
  static struct sock_filter steps[1000] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  unsigned short length = 1;
  const int allows = strcmp(arguments[1], "allow") == 0;
  const unsigned refusal = strcmp(arguments[1], "lack") == 0 ? SECCOMP_RET_ERRNO | ENOSYS : SECCOMP_RET_KILL_PROCESS;
  for (char* rest = arguments[2]; *rest != '\0'; rest += *rest == ',') {
    steps[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)strtoul(rest, &rest, 10), 0, 1);
    steps[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, allows ? SECCOMP_RET_ALLOW : refusal);
  }
  steps[length++] =
      (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, allows ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW);
  const struct sock_fprog filter = {length, steps};
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
#ifdef __x86_64__
  long result = SYS_seccomp;
  __asm__ volatile("syscall"
                   : "+a"(result)
                   : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(&filter)
                   : "rcx", "r11", "memory");
#else
  register long result __asm__("x0") = SECCOMP_SET_MODE_FILTER;
  register const void* program __asm__("x2") = &filter;
  __asm__ volatile("mov x1, #0; mov x8, %2; svc #0"
                   : "+r"(result)
                   : "r"(program), "i"(SYS_seccomp)
                   : "x1", "x8", "memory");
#endif
  if (result != 0) return 99;
  if (count > 3) return execvp(arguments[3], arguments + 3);
  char byte = '.';
  do {
    site_confined();
  } while (write(1, &byte, 1) == 1 && read(0, &byte, 1) == 1);
  return 0;
}
