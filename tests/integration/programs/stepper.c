// Does what each byte of its input says, then echoes it.
#include "heapmon.h"
#include "tests/program.h"

SITE(site_kept)
SITE(site_churn)

int main(void) {
  void* kept = NULL;
  for (char step = 0; read(STDIN_FILENO, &step, 1) == 1;) {
    if (step == 'k') kept = site_kept(1 << 20);
    if (step == 'f') free(kept), kept = NULL;
    if (step == 'c') CHECK(heapmon_clear() == 0);
    if (step == 's') heapmon_scope_begin("request");
    for (int i = 0; (step == 'a' || step == 's') && i < 100; i++) free(site_churn(50));
    if (step == 's') heapmon_scope_end();
    CHECK(write(STDOUT_FILENO, &step, 1) == 1);
  }
  return 0;
}
