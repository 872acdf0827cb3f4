// Takes memory with sbrk between glibc's own calls, and leaves much of the heap free.
#include <string.h>

#include "tests/program.h"

enum { BLOCKS = 1000, SIZE = 32 << 10, OWN_BYTES = 32 << 20 };

int main(void) {
  static void* blocks[BLOCKS];
  for (int i = 0; i < BLOCKS; i++) {
    if (i == 10) memset(sbrk(OWN_BYTES), 1, OWN_BYTES);
    KEEP(blocks[i] = memset(malloc(SIZE), 1, SIZE));
  }
  for (int i = 0; i < BLOCKS - 1; i++) free(blocks[i]);
}
