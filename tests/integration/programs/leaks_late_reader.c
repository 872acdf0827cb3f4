// Loses a block whose address heapmon's thread inherited, and exits before that thread runs. Needs leaks_late_start.c.
// flags: -Wl,-z,now
#include <pthread.h>
#include <string.h>

#include "tests/program.h"

extern void* volatile inherited;
extern int late_threads;

SITE(lost)

static void* do_nothing(void* argument) { return argument; }

MARKER void lose_one(void) {
  inherited = lost(123);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, do_nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
  inherited = NULL;
}

MARKER void erase_dead_frames(void) {
  char frames[16384];
  explicit_bzero(frames, sizeof frames);
}

int main(void) {
  lose_one();
  erase_dead_frames();
  CHECK(late_threads == 1);
}
