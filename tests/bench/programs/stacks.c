// Allocates once from each of 2^LEVELS distinct stacks.
// usage: stacks LEVELS
#include "tests/many_stacks.h"

SITE(site_leaf)

int main(int argc, char** argv) {
  CHECK(argc == 2);
  from_many_stacks(atoi(argv[1]), site_leaf, 32);
}
