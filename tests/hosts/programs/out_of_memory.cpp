// A parser trusts a length field, survives the failed allocation, and carries on.
// Its new_handler drops a cache and logs before it gives up.
// expect: site_huge_malloc allocations=0 bytes=0 live_allocations=0 live_bytes=0
// expect: site_huge_calloc allocations=0 bytes=0 live_allocations=0 live_bytes=0
// expect: site_posix_memalign allocations=0 bytes=0 live_allocations=0 live_bytes=0
// expect: site_huge_new allocations=0 bytes=0 live_allocations=0 live_bytes=0
// expect: site_huge_nothrow allocations=0 bytes=0 live_allocations=0 live_bytes=0
// expect: site_cache allocations=1 bytes=4096 live_allocations=0 live_bytes=0
// expect: site_in_handler allocations=3 bytes=90 live_allocations=3 live_bytes=90
// expect: site_afterwards allocations=100 bytes=6400 live_allocations=0 live_bytes=0
#include <errno.h>
#include <new>

#include "tests/program.h"

SITE(site_huge_malloc)
SITE_CALLING(site_huge_calloc, calloc(size, size))
MARKER int site_posix_memalign(void** p, size_t a, size_t n) {
  int rc = posix_memalign(p, a, n);
  KEEP(*p);
  return rc;
}
SITE_CALLING(site_huge_new, operator new(size))
SITE_CALLING(site_huge_nothrow, operator new[](size, std::nothrow))
SITE(site_cache)
SITE(site_in_handler)
SITE_CALLING(site_afterwards, operator new(size))

static void* cache;
static int handler_calls;
static void handler() {
  free(cache);
  cache = nullptr;
  site_in_handler(30);
  if (++handler_calls == 3) std::set_new_handler(nullptr);
}

int main() {
  const size_t huge = (size_t)1 << 60;
  errno = 0;
  CHECK(!site_huge_malloc(huge) && errno == ENOMEM);
  errno = 0;
  CHECK(!site_huge_calloc((size_t)1 << 32) && errno == ENOMEM);
  void* p = &p;
  CHECK(site_posix_memalign(&p, 64, huge) == ENOMEM);
  CHECK(site_posix_memalign(&p, 24, 8) == EINVAL);
  CHECK(!site_huge_nothrow(huge));

  cache = site_cache(4096);
  std::set_new_handler(handler);
  bool caught = false;
  try {
    site_huge_new(huge);
  } catch (const std::bad_alloc&) {
    caught = true;
  }
  CHECK(caught && handler_calls == 3);
  for (int i = 0; i < 100; i++) operator delete(site_afterwards(64));
  puts("ok");
}
