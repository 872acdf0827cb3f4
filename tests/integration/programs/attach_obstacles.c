// Waits for the end of its input somewhere that heapmon must keep out of, or that makes attaching harder.
// flags: -Wl,-z,now
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "tests/program.h"

static void wait_for_input(void) {
  char byte = 0;
  CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3 && read(STDIN_FILENO, &byte, 1) == 0);
}

static int wait_in_loader(struct dl_phdr_info* module, size_t size, void* unused) {
  (void)module, (void)size, (void)unused;
  wait_for_input();
  return 1;
}

static void* enter_loader(void* unused) {
  dl_iterate_phdr(wait_in_loader, NULL);
  return unused;
}

static void wait_in_handler(int signal) {
  (void)signal;
  wait_for_input();
}

static ssize_t wait_in_stream(void* cookie, const char* bytes, size_t size) {
  static int calls;
  (void)cookie, (void)bytes;
  if (calls++ == 0) wait_for_input();
  return (ssize_t)size;
}

static void wait_in_allocator(void) {
  stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = wait_in_stream});
  setbuf(stderr, NULL);
  void malloc_stats(void);
  malloc_stats();  // Prints with an arena locked.
}

static void forbid(unsigned call, unsigned action) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
                                BPF_STMT(BPF_RET, action), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {4, steps};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

// Less room than a signal frame takes, above bytes that must stay as they are.
static void wait_on_tiny_stack(void) {
  static struct { char neighbour[65536], stack[768]; } memory;
  ucontext_t caller, fiber;
  CHECK(getcontext(&fiber) == 0);
  fiber.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
  fiber.uc_link = &caller;
  makecontext(&fiber, wait_for_input, 0);
  CHECK(swapcontext(&caller, &fiber) == 0);
  for (size_t i = 0; i < sizeof memory.neighbour; i++) CHECK(memory.neighbour[i] == 0);
}

static void fill_memory_forever(void) {
  enum { kBytes = 64 << 20 };
  char* bytes = malloc(kBytes);
  CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3);
  for (int round = 0;; round++) KEEP(memset(bytes, round, kBytes));
}

// Its exit status says whether one call wrote it all.
static int write_much(void) {
  static char bytes[1 << 20] = "ok\n";
  return write(STDOUT_FILENO, bytes, sizeof bytes) != sizeof bytes;
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  pthread_t thread;
  if (strcmp(mode, "loader") == 0) return enter_loader(NULL) != NULL;
  if (strcmp(mode, "other_in_loader") == 0)
    return pthread_create(&thread, 0, enter_loader, 0) || pthread_join(thread, 0);
  if (strcmp(mode, "handler") == 0) return signal(SIGUSR1, wait_in_handler) == SIG_ERR || raise(SIGUSR1);
  if (strcmp(mode, "allocator") == 0) return wait_in_allocator(), 0;
  if (strcmp(mode, "tiny_stack") == 0) return wait_on_tiny_stack(), 0;
  if (strcmp(mode, "exec") == 0) CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3);
  if (strncmp(mode, "exec", 4) == 0) return usleep(3000) + execl(argv[0], argv[0], "exec again", NULL);
  if (strcmp(mode, "write") == 0) return write_much();
  if (strcmp(mode, "memset") == 0) fill_memory_forever();
  if (strcmp(mode, "seccomp_fatal") == 0) forbid(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS);
  if (strcmp(mode, "seccomp_harmless") == 0) forbid(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
  if (strcmp(mode, "no_threads") == 0) forbid(SYS_clone3, SECCOMP_RET_ERRNO | EAGAIN);
  if (strcmp(mode, "undumpable") == 0) CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
  if (strcmp(mode, "no_descriptors") == 0) CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
  wait_for_input();
  return 0;
}
