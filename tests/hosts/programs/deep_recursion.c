// A recursive-descent parser meets input nested 10,000 deep and allocates a node at each level.
// expect: site_node allocations=10000 bytes=240000 live_allocations=0 live_bytes=0
// expect: site_leaf allocations=1 bytes=99 live_allocations=1 live_bytes=99
// expect-stack: site_node<descend allocations=10000
// expect-stack: site_leaf<descend<descend<descend<descend allocations=1

#include "tests/program.h"

SITE(site_node)
SITE(site_leaf)

MARKER long descend(long depth) {
  long *node = site_node(24), sum = 0;
  *node = depth;
  if (depth > 1)
    sum = descend(depth - 1);
  else
    site_leaf(99);
  sum += *node;
  free(node);
  return sum;
}

int main(void) {
  CHECK(descend(10000) == 50005000);
  puts("ok");
}
