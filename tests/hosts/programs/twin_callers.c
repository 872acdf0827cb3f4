// Sibling handlers with identical frames take turns calling one allocation wrapper, so the site
// sees the same stack pointer and return address each time; only an outer frame differs.
// expect: site_shared allocations=10000 bytes=320000 live_allocations=0 live_bytes=0
// expect-stack: site_shared<near_a<dispatch allocations=3000
// expect-stack: site_shared<near_b<dispatch allocations=2000
// expect-stack: site_shared<layer<layer<layer<layer<layer<layer<layer<layer<layer<layer<layer<layer<far_a<dispatch allocations=3000
// expect-stack: site_shared<layer<layer<layer<layer<layer<layer<layer<layer<layer<layer<layer<layer<far_b<dispatch allocations=2000

#include "tests/program.h"

SITE(site_shared)

MARKER void* layer(int depth) {
  void* p = depth > 1 ? layer(depth - 1) : site_shared(32);
  KEEP(p);
  return p;
}
MARKER void* near_a(void) {
  void* p = site_shared(32);
  KEEP(p);
  return p;
}
MARKER void* near_b(void) {
  void* p = site_shared(32);
  KEEP(p);
  return p;
}
MARKER void* far_a(void) {
  void* p = layer(12);
  KEEP(p);
  return p;
}
MARKER void* far_b(void) {
  void* p = layer(12);
  KEEP(p);
  return p;
}
MARKER void dispatch(void* (*a)(void), void* (*b)(void)) {
  for (int i = 0; i < 5000; i++) {
    void* (*volatile handler)(void) = i % 5 % 2 ? b : a;
    free(handler());
  }
}

int main(void) {
  dispatch(near_a, near_b);
  dispatch(far_a, far_b);
  puts("ok");
}
