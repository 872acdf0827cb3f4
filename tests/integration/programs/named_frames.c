// One allocation beneath two inlined calls. With an argument, it first runs that as a shell command.
#include "tests/program.h"

#ifndef OUTER
#define OUTER outer
#endif

static inline __attribute__((always_inline)) void* innermost(size_t size) {
  void* block = malloc(size);  // line: innermost
  KEEP(block);
  return block;
}

static inline __attribute__((always_inline)) void* middle(size_t size) {
  return innermost(size);  // line: middle
}

MARKER int exported_neighbour(int value) { return value + 1; }

__attribute__((visibility("hidden"))) MARKER void OUTER(void) {
  KEEP(middle(123456));  // line: outer
}

int main(int argc, char** argv) {
  OUTER();  // line: main
  if (argc > 1) CHECK(system(argv[1]) == 0);
  return 0;
}
