// Allocates one live byte from each of 2^LEVELS stacks, where LEVELS is the argument.
#include "tests/program.h"

SITE(leaf)

MARKER void left(int levels);
MARKER void right(int levels);

#define BRANCH(name)             \
  MARKER void name(int levels) { \
    if (levels == 0) {           \
      KEEP(leaf(1));             \
      return;                    \
    }                            \
    left(levels - 1);            \
    right(levels - 1);           \
    KEEP(levels);                \
  }

BRANCH(left)
BRANCH(right)

int main(int argc, char** argv) {
  CHECK(argc == 2);
  left(atoi(argv[1]));
  return 0;
}
