// Error paths allocate and free between a failure and reading errno; numeric code does so before it reads the
// floating-point flags. New stacks and new threads take the profiler's slow paths.
// flags: -lm
// expect: site_message allocations=60000 bytes=3840000 live_allocations=0 live_bytes=0
#include <errno.h>
#include <fenv.h>
#include <pthread.h>

#include "tests/program.h"

SITE(site_message)

MARKER void report(int depth) {
  if (depth > 0) {
    report(depth - 1);
  } else {
    errno = EDOM;
    void* message = site_message(64);
    CHECK(errno == EDOM);
    free(message);
    KEEP(0);
    CHECK(errno == EDOM);
  }
  KEEP(depth);
}

static void* work(void* arg) {
  CHECK(errno == 0);
  feclearexcept(FE_ALL_EXCEPT);
  for (int i = 0; i < 30000; i++) report(i % 300);
  CHECK(!fetestexcept(FE_ALL_EXCEPT));
  return arg;
}

int main(void) {
  work(NULL);
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
  puts("ok");
}
