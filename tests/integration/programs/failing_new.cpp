// An operator new that runs the program's handler and then throws. What comes after must be counted too.
#include <new>

#include "tests/program.h"

SITE_CALLING(site_reserve, operator new(size))
SITE_CALLING(site_after, operator new(size))

static void* reserve;

int main() {
  reserve = site_reserve(1000);
  std::set_new_handler([] {
    operator delete(reserve);
    reserve = nullptr;
    std::set_new_handler(nullptr);
  });
  try {
    site_after(size_t{1} << 62);
    CHECK(false);
  } catch (const std::bad_alloc&) {
    operator delete(reserve);
  }
  KEEP(site_after(72));
  puts("ok");
}
