// A new_handler leaves operator new by longjmp and by throwing a type of its own. Later allocations still count.
// expect: site_huge allocations=0 bytes=0 live_allocations=0 live_bytes=0
// expect: site_afterwards allocations=20 bytes=1280 live_allocations=2 live_bytes=128
#include <csetjmp>
#include <new>

#include "tests/program.h"

SITE_CALLING(site_huge, operator new(size))
SITE(site_afterwards)

struct Exhausted : std::bad_alloc {};
static std::jmp_buf recovery;
constexpr size_t kHuge = size_t{1} << 60;

int main() {
  std::set_new_handler([] { std::longjmp(recovery, 1); });
  if (!setjmp(recovery)) site_huge(kHuge);
  keep_one_of(10, site_afterwards, 64);

  std::set_new_handler([] { throw Exhausted(); });
  try {
    site_huge(kHuge);
  } catch (const Exhausted&) {
    puts("caught");
  }
  CHECK(operator new(kHuge, std::nothrow) == nullptr);
  keep_one_of(10, site_afterwards, 64);
}
