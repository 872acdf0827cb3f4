// A handler ends a loop of allocations with a jump, again and again, though never from inside libc.
// usage: timer_jumps siglongjmp|setcontext|overflow [thread]
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>

#include "tests/program.h"

enum { JUMPS = 300, OVERFLOWS = 20 };

static sigjmp_buf target;
static ucontext_t context;
static volatile int jumps;
static int uses_context;
static struct dl_find_object libc;

SITE(site_loop)
SITE(site_after)

static void arm(void) { setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 100 + jumps % 97}}, NULL); }

static void on_timer(int number, siginfo_t* info, void* interrupted) {
  (void)info;
#ifdef __x86_64__
  void* at = (void*)((ucontext_t*)interrupted)->uc_mcontext.gregs[REG_RIP];
#else
  void* at = (void*)((ucontext_t*)interrupted)->uc_mcontext.pc;
#endif
  if (number == SIGALRM && at >= libc.dlfo_map_start && at < libc.dlfo_map_end) return arm();
  if (uses_context) setcontext(&context);
  siglongjmp(target, 1);
}

static void churn(void) {
  uses_context ? getcontext(&context) : sigsetjmp(target, 1);
  if (jumps++ == JUMPS) return;
  arm();
  // The sizes reach both block tables, and fill buffers.
  for (size_t i = 0;; i++) free(site_loop(i % 7 == 0 ? 20000 : 8 << i % 7));
}

// Each frame is another stack, and a start at another depth puts the fault elsewhere in the hook.
static OPAQUE void descend(size_t padding) {  // NOLINT(misc-no-recursion): it is meant to overflow.
  KEEP(__builtin_alloca(padding));
  free(site_loop(8));
  if (jumps >= 0) descend(0);
  KEEP(padding);
}

static void* overflow(void* unused) {
  static char other_stack[1 << 16];
  CHECK(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL) == 0);
  sigsetjmp(target, 1);
  if (jumps++ < OVERFLOWS) descend(16 * (size_t)jumps);
  keep_one_of(1000, site_after, 4096);
  return unused;
}

static void* idle(void* unused) {
  pause();
  return unused;
}

int main(int argc, char** argv) {
  CHECK(argc >= 2 && _dl_find_object(setitimer, &libc) == 0);
  const struct sigaction action = {.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  pthread_t thread;
  pthread_attr_t attributes;
  sigset_t alarm;
  CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, 1 << 17));
  if (strcmp(argv[1], "overflow") == 0) {
    CHECK(!sigaction(SIGSEGV, &action, NULL) && !pthread_create(&thread, &attributes, overflow, NULL));
    return pthread_join(thread, NULL);
  }
  CHECK(!sigemptyset(&alarm) && !sigaddset(&alarm, SIGALRM) && !pthread_attr_setsigmask_np(&attributes, &alarm));
  if (argc > 2) CHECK(!pthread_create(&thread, &attributes, idle, NULL));
  uses_context = strcmp(argv[1], "setcontext") == 0;
  CHECK(!sigaction(SIGALRM, &action, NULL));
  churn();
  keep_one_of(1000, site_after, 4096);
}
