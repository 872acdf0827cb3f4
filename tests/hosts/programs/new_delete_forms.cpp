// Modern C++ reaches all eight operator new and all twelve operator delete overloads.
// Bytes are what the caller asked for, not what the runtime rounds the request up to.
// expect: site_new allocations=4 bytes=96 live_allocations=1 live_bytes=24
// expect: site_new_array allocations=4 bytes=160 live_allocations=1 live_bytes=40
// expect: site_new_nothrow allocations=4 bytes=224 live_allocations=1 live_bytes=56
// expect: site_new_array_nothrow allocations=4 bytes=288 live_allocations=1 live_bytes=72
// expect: site_new_aligned allocations=4 bytes=400 live_allocations=1 live_bytes=100
// expect: site_new_array_aligned allocations=4 bytes=800 live_allocations=1 live_bytes=200
// expect: site_new_aligned_nothrow allocations=4 bytes=1200 live_allocations=1 live_bytes=300
// expect: site_new_array_aligned_nothrow allocations=4 bytes=1600 live_allocations=1 live_bytes=400
// expect: site_new_zero allocations=4 bytes=0 live_allocations=1 live_bytes=0
#include <stdint.h>
#include <string.h>
#include <new>

#include "tests/program.h"

constexpr std::align_val_t kAlignment{64};
SITE_CALLING(site_new, operator new(size))
SITE_CALLING(site_new_zero, operator new(size))
SITE_CALLING(site_new_array, operator new[](size))
SITE_CALLING(site_new_nothrow, operator new(size, std::nothrow))
SITE_CALLING(site_new_array_nothrow, operator new[](size, std::nothrow))
SITE_CALLING(site_new_aligned, operator new(size, kAlignment))
SITE_CALLING(site_new_array_aligned, operator new[](size, kAlignment))
SITE_CALLING(site_new_aligned_nothrow, operator new(size, kAlignment, std::nothrow))
SITE_CALLING(site_new_array_aligned_nothrow, operator new[](size, kAlignment, std::nothrow))

static void exercise(void* (*site)(size_t), size_t n, bool array, bool aligned) {
  void* p[4];
  for (auto& q : p) {
    q = site(n);
    CHECK(q && (uintptr_t)q % (aligned ? 64 : 8) == 0);
    memset(q, 0x5a, n);
  }
  if (array && aligned) {
    operator delete[](p[0], kAlignment);
    operator delete[](p[1], n, kAlignment);
    operator delete[](p[2], kAlignment, std::nothrow);
  } else if (aligned) {
    operator delete(p[0], kAlignment);
    operator delete(p[1], n, kAlignment);
    operator delete(p[2], kAlignment, std::nothrow);
  } else if (array) {
    operator delete[](p[0]);
    operator delete[](p[1], n);
    operator delete[](p[2], std::nothrow);
  } else {
    operator delete(p[0]);
    operator delete(p[1], n);
    operator delete(p[2], std::nothrow);
  }
}

int main() {
  exercise(site_new, 24, false, false);
  exercise(site_new_array, 40, true, false);
  exercise(site_new_nothrow, 56, false, false);
  exercise(site_new_array_nothrow, 72, true, false);
  exercise(site_new_aligned, 100, false, true);
  exercise(site_new_array_aligned, 200, true, true);
  exercise(site_new_aligned_nothrow, 300, false, true);
  exercise(site_new_array_aligned_nothrow, 400, true, true);
  exercise(site_new_zero, 0, false, false);
  puts("ok");
}
