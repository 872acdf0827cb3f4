// Replaces only the plain forms, to which the standard's other forms forward.
// flags: -Wno-sized-deallocation
#include <new>

#include "tests/program.h"

alignas(16) static char pool[1 << 16];
static size_t used;
static int in_use;

extern "C" int pool_blocks_in_use() { return in_use; }

void* operator new(size_t size) {
  void* block = pool + used;
  used += (size + 16) & ~size_t{15};
  CHECK(used <= sizeof pool);
  in_use++;
  return block;
}

void operator delete(void* block) noexcept {
  CHECK(block >= pool && block < pool + used);
  in_use--;
}
