// A timer's handler maps and unmaps a page thousands of times a second, while a thread allocates.
// expect: site_work allocations=200000 bytes=20000000 live_allocations=0 live_bytes=0
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

static void* volatile kept;

static void on_timer(int number) {
  (void)number;
  munmap(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

__attribute__((noinline)) void site_work(void) { kept = malloc(100); }

static void* idle(void* unused) { return unused; }

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  pthread_join(thread, NULL);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  for (int i = 0; i < 200000; ++i) {
    site_work();
    free(kept);
  }
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  return 0;
}
