// Runs children that allocate little, one after another, as a build does.
// usage: children CHILDREN
#include "tests/program.h"

SITE(site_small)

int main(int argc, char** argv) {
  keep_one_of(100, site_small, 64);
  for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; left--) {
    const pid_t child = fork();
    if (child == 0) _exit(execl(argv[0], argv[0], NULL));
    CHECK(exit_status_of(child) == 0);
  }
}
