// A library that is built in many ways, with frames of several shapes between its caller and its allocations.
#include <alloca.h>
#include <setjmp.h>

#include "tests/program.h"

SITE(site_page)

static jmp_buf way_out;

static OPAQUE void with_alloca(int round) {
  void* space = alloca(16 + round % 5 * 16);
  KEEP(space);
  free(site_page(4096));
  KEEP(space);
}

static OPAQUE double with_arithmetic(int round, double scale) {
  volatile double terms[40];
  for (int i = 0; i < 40; i++) terms[i] = scale * i;
  with_alloca(round);
  return terms[round % 40] / scale + (double)((long double)terms[1] * 3);
}

static OPAQUE void never_returns(void) {
  for (int round = 0;; round++) {
    with_arithmetic(round, 1.5);
    if (round == 999) longjmp(way_out, 1);
  }
}

void vendor_open(void) {
  for (int round = 0; round < 1000; round++) with_arithmetic(round, 2.5);
}

void vendor_serve(void) {
  if (setjmp(way_out) == 0) never_returns();
}
