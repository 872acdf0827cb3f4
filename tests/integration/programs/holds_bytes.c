// Holds one block, and lets each child do the same.
// usage: holds_bytes BYTES [BYTES OF A CHILD...]
#include "tests/program.h"

SITE(site_held)

int main(int argc, char** argv) {
  for (int i = 2; i < argc; i++) {
    const pid_t child = fork();
    if (child == 0) return site_held(strtoul(argv[i], NULL, 10)) == NULL;
    CHECK(exit_status_of(child) == 0);
  }
  CHECK(argc > 1 && site_held(strtoul(argv[1], NULL, 10)));
}
