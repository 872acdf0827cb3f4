// A server whose profile is mistreated. It obeys one letter at a time from its input, and echoes each when it is done.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void* volatile kept;
static atomic_int is_over;
static sigjmp_buf after_fault;

__attribute__((noinline)) void site_early(void) { kept = malloc(1000); }
__attribute__((noinline)) void site_late(void) { kept = malloc(2000); }

static void* churn(void* unused) {
  for (size_t round = 0; !is_over; ++round) {
    void* volatile block = malloc(1 + round % 5000);
    free(block);
  }
  return unused;
}

static void on_own_fault(int number) { siglongjmp(after_fault, number); }

static void touch_past_end_of_file(void) {
  volatile char* page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
  if (sigsetjmp(after_fault, 1) != 0) return;
  *page = 1;
  abort();
}

// A full copy-on-write disk leaves a page readable, and raises SIGBUS for a store. This does the same.
static void turn_into_bus_error(int number, siginfo_t* info, void* context) {
  (void)number, (void)context;
  info->si_signo = SIGBUS;
  info->si_code = BUS_ADRERR;
  syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGBUS, info);
}

static void fill_disk(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = turn_into_bus_error, .sa_flags = SA_SIGINFO}, NULL);
  FILE* maps = fopen("/proc/self/maps", "r");
  for (char line[4096]; fgets(line, sizeof line, maps) != NULL;) {
    char* rest = line;
    const uintptr_t start = strtoul(rest, &rest, 16);
    const uintptr_t end = strtoul(rest + 1, NULL, 16);
    if (strstr(line, ".heapmon") != NULL) mprotect((void*)start, end - start, PROT_READ);
  }
  fclose(maps);
}

int main(void) {
  pthread_t threads[8];
  size_t started = 0;
  sigset_t all;
  sigfillset(&all);
  for (char step = 0; read(0, &step, 1) == 1 && step != 'q';) {
    if (step == 'e') site_early();
    if (step == 'l') site_late();
    if (step == 't') pthread_create(&threads[started++], NULL, churn, NULL);
    if (step == 'b') pthread_sigmask(SIG_BLOCK, &all, NULL);
    if (step == 'h') signal(SIGBUS, on_own_fault);
    if (step == 'o') touch_past_end_of_file();
    if (step == 'f') fill_disk();
    if (write(1, &step, 1) != 1) return 1;
  }
  is_over = 1;
  while (started > 0) pthread_join(threads[--started], NULL);
  return 0;
}
