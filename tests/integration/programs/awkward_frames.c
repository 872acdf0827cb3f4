// Allocates under frames that are hard to unwind, in a random order, so that each follows every other.
// It prints how often it took each path, innermost frame first.
#include <alloca.h>
#include <signal.h>

#include "tests/program.h"

SITE(site_leaf)

enum { KINDS = 5, DEPTH = 3 };
static const char* const kNames[KINDS] = {"plain", "with_alloca", "realigned", "realigned_alloca", "by_signal"};
static int path[DEPTH], level;
static unsigned seed = 1;
static long taken[KINDS][KINDS][KINDS];

static void step(void);

MARKER void plain(void) {
  step();
  KEEP(0);
}

// The space is not written, so it still holds return addresses of earlier calls.
MARKER void with_alloca(void) {
  void* space = alloca(16 * (1 + rand_r(&seed) % 8));
  KEEP(space);
  step();
  KEEP(space);
}

MARKER void realigned(void) {
  _Alignas(128) char space[128];
  KEEP(space);
  step();
  KEEP(space);
}

// GCC finds this frame's base by a DWARF expression.
MARKER void realigned_alloca(void) {
  _Alignas(64) char aligned[64];
  void* space = alloca(16 * (1 + rand_r(&seed) % 8));
  KEEP(aligned);
  KEEP(space);
  step();
  KEEP(space);
}

static void on_signal(int number) {
  step();
  KEEP(number);
}

MARKER void by_signal(void) {
  raise(SIGUSR1);
  KEEP(0);
}

static OPAQUE void step(void) {
  void (*const frames[KINDS])(void) = {plain, with_alloca, realigned, realigned_alloca, by_signal};
  if (level == DEPTH) {
    free(site_leaf(32));
    taken[path[2]][path[1]][path[0]]++;
    return;
  }
  if (rand_r(&seed) % 2) path[level] = rand_r(&seed) % KINDS;
  frames[path[level++]]();
  level--;
}

int main(void) {
  CHECK(!sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_NODEFER}, NULL));
  for (int i = 0; i < 20000; i++) step();
  for (int i = 0; i < KINDS * KINDS * KINDS; i++) {
    const int inner = i / (KINDS * KINDS), middle = i / KINDS % KINDS, outer = i % KINDS;
    printf("%s %s %s main %ld\n", kNames[inner], kNames[middle], kNames[outer], taken[inner][middle][outer]);
  }
}
