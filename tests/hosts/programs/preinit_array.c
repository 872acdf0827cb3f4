// A language runtime allocates from .preinit_array, before libc has set up environ.
// expect: site_preinit allocations=1 bytes=90 live_allocations=1 live_bytes=90
// expect: site_main allocations=10 bytes=400 live_allocations=0 live_bytes=0

#include "tests/program.h"

SITE(site_preinit)
SITE(site_main)

static void* early;
static void preinit(void) { early = site_preinit(90); }
__attribute__((used, section(".preinit_array"))) static void (*preinit_entry)(void) = preinit;

int main(void) {
  CHECK(early);
  for (int i = 0; i < 10; i++) free(site_main(40));
  puts("ok");
}
