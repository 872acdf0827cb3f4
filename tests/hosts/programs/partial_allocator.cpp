// A linked library replaces only the allocation functions that the program and its C++ runtime use.
// expect: site_aligned allocations=10 bytes=1280 live_allocations=1 live_bytes=128
// expect: site_plain allocations=10 bytes=400 live_allocations=1 live_bytes=40
// flags: -l:partial_allocator.plugin.so -Wl,-rpath,$ORIGIN
#include <new>

#include "tests/program.h"

SITE_CALLING(site_aligned, operator new (size, std::align_val_t{64}))
SITE_CALLING(site_plain, operator new(size))

extern "C" int is_from_arena(void* block);

int main() {
  for (int i = 0; i < 10; i++) {
    void* aligned = site_aligned(128);
    void* plain = site_plain(40);
    CHECK(is_from_arena(aligned) && is_from_arena(plain));
    if (i == 0) continue;
    operator delete (aligned, std::align_val_t{64});
    operator delete(plain);
  }
  puts("ok");
}
