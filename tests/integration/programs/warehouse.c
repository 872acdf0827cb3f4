// Sites, stacks, threads and scopes with known figures. With an argument, that is also a scope's and a thread's name.
#include <pthread.h>

#include "heapmon.h"
#include "tests/program.h"

SITE(site_large)
SITE(site_small)
SITE(site_worker)
SITE(site_parse)
SITE(tied_a)
SITE(tied_b)

MARKER void two_lines(void) {
  KEEP(malloc(1000));
  KEEP(malloc(3000));
}

MARKER void from_left(void) { KEEP(site_large(2 << 20)); }
MARKER void from_right(void) { free(site_large(3 << 20)); }

MARKER void* work(void* name) {
  pthread_setname_np(pthread_self(), name);
  keep_one_of(10, site_worker, 500);
  return NULL;
}

MARKER void start_worker(char* name) {
  pthread_t thread = 0;
  CHECK(pthread_create(&thread, NULL, work, name) == 0 && pthread_join(thread, NULL) == 0);
}

static void in_scope(const char* name, int allocations, useconds_t microseconds) {
  heapmon_scope_begin(name);
  for (int i = 0; i < allocations; i++) free(site_parse(40));
  usleep(microseconds);
  heapmon_scope_end();
}

int main(int argc, char** argv) {
  from_left();
  from_right();
  keep_one_of(50000, site_small, 24);
  free(tied_b(777));
  free(tied_a(777));
  two_lines();
  start_worker("worker-1");
  start_worker("worker-2");
  start_worker("worker-10");
  for (int i = 0; i < 4; i++) in_scope("parse", 3, 0);
  in_scope("wait", 0, 300000);
  if (argc > 1) {
    start_worker(argv[1]);
    in_scope(argv[1], 1, 0);
  }
  return 0;
}
