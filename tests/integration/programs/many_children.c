// Forks children, of which the nth holds n * 1000 bytes and leaks 100, then says so and waits for the end of its input.
// usage: many_children COUNT AT_ONCE [STACKS]
// With STACKS, each child also allocates 16 bytes through so many stacks that no other child has.
#include "tests/program.h"

SITE(site_held)
SITE(site_lost)
SITE(site_deep)

void* volatile held;

static void descend(unsigned path, int depth);
MARKER void left(unsigned path, int depth) {
  descend(path, depth);
  KEEP(path);
}
MARKER void right(unsigned path, int depth) {
  descend(path, depth);
  KEEP(depth);
}
OPAQUE static void descend(unsigned path, int depth) {
  if (depth == 0) {
    free(site_deep(16));
  } else {
    (path % 2 == 0 ? left : right)(path / 2, depth - 1);
  }
  KEEP(path);
}

static void serve(int number, int stacks) {
  site_lost(100);
  for (int i = 0; i < stacks; i++) descend(number * stacks + i, 20);
  held = site_held(number * 1000UL);
  exit(0);
}

int main(int argc, char** argv) {
  CHECK(argc >= 3);
  const int count = atoi(argv[1]);
  for (int i = 0; i < count; i++) {
    if (i >= atoi(argv[2])) CHECK(wait(NULL) > 0);
    // In no order of size: 37 has no factor in common with the counts that the tests use.
    if (fork() == 0) serve(i * 37 % count + 1, argc > 3 ? atoi(argv[3]) : 0);
  }
  while (wait(NULL) > 0) {
  }
  char byte = '\n';
  CHECK(write(STDOUT_FILENO, &byte, 1) == 1);
  return (int)read(STDIN_FILENO, &byte, 1);
}
