// A timer's handler forks in the middle of allocations, in each of three ways. Every child returns from the handler into
// whatever it interrupted, and goes on allocating.
// expect: site_kept allocations=1 bytes=1000 live_allocations=1 live_bytes=1000
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef SYS_fork
#define SYS_FORK SYS_fork
#else
#define SYS_FORK SYS_clone
#endif

static volatile sig_atomic_t is_child, children, failures;
static void* volatile kept;

static void arm(void) { setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 500}}, NULL); }

static void on_timer(int number) {
  (void)number;
  const int way = children % 3;
  is_child = (way == 0 ? fork() : way == 1 ? _Fork() : syscall(SYS_FORK, SIGCHLD, 0, 0, 0, 0)) == 0;
  if (is_child) return;
  int status = 0;
  wait(&status);
  failures += status != 0;
  if (++children < 150) arm();
}

__attribute__((noinline)) void site_kept(void) { kept = malloc(1000); }

int main(void) {
  site_kept();
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
  arm();
  for (size_t round = 0; children < 150; ++round) {
    const int was_child = is_child;
    void* volatile block = realloc(malloc(16), 1 + round % 300);
    free(block);
    if (was_child) _exit(0);
  }
  return failures != 0;
}
