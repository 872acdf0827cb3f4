// flags: -Wl,-z,initfirst
#include "tests/program.h"

SITE(site_earliest)

const char* greeting(void) { return "ok"; }

static void last_words(int status, void* words) { printf("%s %d\n", (char*)words, status); }

__attribute__((constructor)) static void begin(void) {
  on_exit(last_words, "goodbye");
  keep_one_of(10, site_earliest, 40);
}
