// An indirect function's resolver allocates while the loader is still relocating the program.
// expect: site_resolver allocations=10 bytes=400 live_allocations=1 live_bytes=40
// expect: site_main allocations=10 bytes=800 live_allocations=1 live_bytes=80
// flags: -fno-plt
#include "tests/program.h"

SITE(site_resolver)
SITE(site_main)

static const char* plain_answer(void) { return "ok"; }

static const char* (*choose_answer(void))(void) {
  keep_one_of(10, site_resolver, 40);
  return plain_answer;
}

static const char* answer(void) __attribute__((ifunc("choose_answer")));

int main(void) {
  keep_one_of(10, site_main, 80);
  puts(answer());
}
