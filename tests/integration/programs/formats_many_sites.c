// 512 sites that allocate and free ever larger blocks, and a small one that never frees.
#include "tests/program.h"

#define ONE(n)                                     \
  MARKER void site_##n(size_t size) {              \
    void* block = malloc(size + __COUNTER__ * 16); \
    KEEP(block);                                   \
    free(block);                                   \
  }
#define CALL(n) site_##n(100000);
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) \
  EIGHT(X, n##0)         \
  EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define HALF(X, a, b, c, d) SIXTY_FOUR(X, a) SIXTY_FOUR(X, b) SIXTY_FOUR(X, c) SIXTY_FOUR(X, d)
#define ALL(X) HALF(X, 0, 1, 2, 3) HALF(X, 4, 5, 6, 7)

ALL(ONE)
SITE(slow_leak)

int main(void) {
  slow_leak(500);
  ALL(CALL)
  return 0;
}
