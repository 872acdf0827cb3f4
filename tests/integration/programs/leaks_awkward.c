// Awkward states to scan. Each case loses one block of 123 bytes, and holds all the others.
// usage: leaks_awkward CASE
// Lazy binding would save a lost pointer beyond the frames that are erased.
// flags: -Wl,-z,now
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <ucontext.h>

#include "tests/program.h"

SITE(lost)
SITE(held)

static void* volatile globals[8];

MARKER void erase_dead_frames(void) {
  char frames[16384];
  explicit_bzero(frames, sizeof frames);
}

MARKER void lose_one(void) {
  lost(123);
  erase_dead_frames();
}

static void start(void* (*run)(void*), void* argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run, argument) == 0);
}

MARKER void unreadable(void) {
  void** page = globals[0] = aligned_alloc(4096, 4096);
  page[7] = held(10);
  CHECK(mprotect(page, 4096, PROT_NONE) == 0);
  const int file = memfd_create("short", 0);
  CHECK(ftruncate(file, 4096) == 0);
  void** past_the_end = mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  past_the_end[0] = held(20);
  void** vast = mmap(NULL, 1UL << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(vast != MAP_FAILED);
}

static void* resize_for_ever(void* slot) {
  void** table = *(void* volatile*)slot = malloc(100 * sizeof(void*));
  for (int i = 0; i < 100; i++) table[i] = held(16);
  for (size_t round = 0; table != NULL; round++) {
    table = *(void* volatile*)slot = realloc(table, round % 2 ? 1000 : 90000);
    free(held(round % 500));
  }
  return NULL;
}

MARKER void busy(void) {
  for (int i = 0; i < 3; i++) start(resize_for_ever, (void*)&globals[i]);
  usleep(20000);
}

static void* wait_for_ever(void* kind) {
  struct epoll_event event;
  const int result = kind == NULL ? epoll_wait(epoll_create1(0), &event, 1, -1) : (int)sleep(1000);
  dprintf(STDOUT_FILENO, "woke with %d, errno %d\n", result, errno);
  return NULL;
}

MARKER void sleeping(void) {
  start(wait_for_ever, NULL);
  start(wait_for_ever, "sleep");
  usleep(50000);
}

static void* hold_argument(void* argument) {
  void* volatile local = argument;
  while (local != NULL) pause();
  return NULL;
}

MARKER void unstarted(void) {
  for (int i = 0; i < 8; i++) start(hold_argument, held(64));
}

static void* return_block(void* unused) { return unused == NULL ? held(32) : NULL; }

MARKER void unjoined(void) {
  start(return_block, NULL);
  usleep(50000);
}

static void* outlive_main(void* main_thread) {
  pthread_join((pthread_t)main_thread, NULL);
  lose_one();
  return NULL;
}

MARKER void main_leaves_first(void) {
  putenv(memcpy(held(16), "PATH=/", sizeof "PATH=/"));
  start(outlive_main, (void*)pthread_self());
  pthread_exit(NULL);
}

static void exit_from_fiber(void) {
  lose_one();
  exit(0);
}

MARKER void fiber(void) {
  static ucontext_t context;
  void* volatile local = held(48);
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = held(1 << 18), .ss_size = 1 << 18};
  makecontext(&context, exit_from_fiber, 0);
  setcontext(&context);
  KEEP(local);
}

MARKER void usable_size(void) {
  void** block = globals[0] = held(9);
  block[malloc_usable_size(block) / sizeof(void*) - 1] = held(200);
}

// The child's block is held only by one that it inherited.
MARKER void forked(void) {
  void** inherited = globals[0] = held(16);
  const pid_t child = fork();
  if (child == 0) {
    *inherited = held(300);
    exit(0);
  }
  CHECK(exit_status_of(child) == 0);
}

static void* be_traced(void* unused) {
  CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
  globals[0] = unused;
  return hold_argument(unused);
}

// A thread that has a tracer already cannot be stopped.
MARKER void traced(void) {
  const pid_t child = fork();
  if (child == 0) {
    start(be_traced, held(8));
    while (globals[0] == NULL) usleep(1000);
    return;
  }
  while (waitpid(-1, NULL, __WALL) > 0) {
  }
  _exit(0);
}

MARKER void underscore_exit(void) {
  void* volatile local = held(56);
  lose_one();
  _exit(local == NULL);
}

int main(int argc, char** argv) {
#define CASE(name) \
  { #name, name }
  const struct {
    const char* name;
    void (*prepare)(void);
  } cases[] = {CASE(unreadable),        CASE(busy),  CASE(sleeping),    CASE(unstarted), CASE(unjoined),
               CASE(main_leaves_first), CASE(fiber), CASE(usable_size), CASE(forked),    CASE(traced),
               CASE(underscore_exit)};
  for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++) {
    if (strcmp(argv[1], cases[i].name) != 0) continue;
    cases[i].prepare();
    lose_one();
    return 0;
  }
  return 2;
}
