// A failed assertion ends the program with abort.
// signal: 6
// expect: site_work allocations=1000 bytes=64000 live_allocations=10 live_bytes=640

#include "tests/program.h"

SITE(site_work)

int main(void) {
  puts("working");
  fflush(stdout);
  for (int i = 0; i < 1000; i++) {
    void* p = site_work(64);
    if (i % 100) free(p);
  }
  abort();
}
