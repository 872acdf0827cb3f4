// States in which mappings and the resident size are easy to get wrong, or dangerous to look at.
// usage: address_space CASE
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "tests/program.h"

enum { PAGE = 4096, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

SITE(block)
SITE_CALLING(map_in_loop, mmap(NULL, size, PROT_READ, ANONYMOUS, -1, 0))
SITE_CALLING(map_elsewhere, mmap(NULL, size, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0))

static void small_blocks(void) {
  for (int i = 0; i < 1 << 20; i++) memset(block(33), 1, 33);
}

static void reserved(void) { CHECK(map_elsewhere((size_t)1 << 36) != MAP_FAILED); }

static void map_in_handler(int signal) {
  (void)signal;
  CHECK(munmap(map_elsewhere(PAGE), PAGE) == 0);
}

static void* map_often(void* unused) {
  for (int i = 0; i < 10000; i++) CHECK(munmap(map_in_loop(PAGE), PAGE) == 0);
  return unused;
}

static void interrupted(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = map_in_handler, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, map_often, NULL) == 0);
  sigset_t alarm_only;
  sigemptyset(&alarm_only);
  sigaddset(&alarm_only, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &alarm_only, NULL);
  for (int i = 0; i < 4; i++) {
    const pid_t child = fork();
    if (child == 0) _exit(munmap(map_elsewhere(PAGE), PAGE));
    CHECK(exit_status_of(child) == 0);
  }
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

// A write after free that the program gets away with, since nothing follows the list again. mallinfo2 would.
static void damaged_heap(void) {
  void* volatile* freed = block(100000);
  KEEP(block(100000));
  void* volatile copy = (void*)freed;
  free(copy);
  freed[0] = freed[1] = (void*)16;
}

static ssize_t exit_at_write(void* cookie, const char* text, size_t size) { _exit(cookie != NULL || !text || !size); }

static void* do_nothing(void* unused) { return unused; }

// malloc_stats prints while it holds an arena's lock, as malloc does when a signal handler interrupts it.
static void exit_in_malloc(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, do_nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
  stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = exit_at_write});
  setvbuf(stderr, NULL, _IONBF, 0);
  malloc_stats();
}

int main(int argc, char** argv) {
#define CASE(name) \
  if (argc == 2 && strcmp(argv[1], #name) == 0) return name(), 0
  CASE(small_blocks);
  CASE(reserved);
  CASE(interrupted);
  CASE(damaged_heap);
  CASE(exit_in_malloc);
  return 2;
}
