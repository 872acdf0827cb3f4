// A coroutine library runs fibers on small mapped stacks, resumes them on another thread,
// and unmaps each stack when its fiber is done.
// expect: site_fiber allocations=2000 bytes=64000 live_allocations=20 live_bytes=640
// expect: site_scheduler allocations=2000 bytes=32000 live_allocations=0 live_bytes=0
// expect-stack: site_fiber<step<fiber_a allocations=1000
// expect-stack: site_fiber<step<fiber_b allocations=1000
// expect-stack: site_scheduler<schedule allocations=2000
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/program.h"

SITE(site_fiber)
SITE(site_scheduler)

enum { STACK = 32768, GUARD = 4096 };
static ucontext_t scheduler, fiber[2];

MARKER void step(int id, int i) {
  void* p = site_fiber(32);
  if (i) free(p);
  CHECK(!swapcontext(&fiber[id], &scheduler));
}
MARKER void fiber_a(void) {
  for (int i = 0;; i++) step(0, i);
}
MARKER void fiber_b(void) {
  for (int i = 0;; i++) step(1, i);
}
MARKER void* schedule(void* arg) {
  for (int i = 0; i < 100; i++) {
    CHECK(!swapcontext(&scheduler, &fiber[i % 2]));
    free(site_scheduler(16));
  }
  return arg;
}
MARKER char* create(ucontext_t* context, void (*entry)(void)) {
  char* area = mmap(NULL, STACK + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(area != MAP_FAILED && !mprotect(area + GUARD, STACK, PROT_READ | PROT_WRITE));
  getcontext(context);
  context->uc_stack = (stack_t){.ss_sp = area + GUARD, .ss_size = STACK};
  context->uc_link = NULL;
  makecontext(context, entry, 0);
  return area;
}

int main(void) {
  for (int round = 0; round < 10; round++) {
    char* area[2];
    area[round % 2] = create(&fiber[round % 2], round % 2 ? fiber_b : fiber_a);
    area[!(round % 2)] = create(&fiber[!(round % 2)], round % 2 ? fiber_a : fiber_b);
    schedule(NULL);
    pthread_t t;
    CHECK(!pthread_create(&t, NULL, schedule, NULL) && !pthread_join(t, NULL));
    for (int i = 0; i < 2; i++) CHECK(!munmap(area[i], STACK + 2 * GUARD));
  }
  puts("ok");
}
