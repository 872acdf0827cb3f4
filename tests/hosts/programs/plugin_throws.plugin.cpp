// A C++ plugin of a C program. It returns how many failures it handled.
#include <new>
#include <stdexcept>

#include "tests/program.h"

SITE_CALLING(site_new, operator new(size))
SITE_CALLING(site_huge, operator new(size))

static int handled;

extern "C" int plugin_run() {
  handled = 0;
  site_new(100);
  for (int i = 0; i < 9; i++) operator delete(site_new(100));
  try {
    throw std::runtime_error("a message that is kept on the heap");
  } catch (const std::runtime_error&) {
    handled++;
  }
  std::set_new_handler([] {
    handled++;
    std::set_new_handler(nullptr);
  });
  try {
    site_huge(size_t{1} << 60);
  } catch (const std::bad_alloc&) {
    handled++;
  }
  CHECK(operator new (size_t{1} << 60, std::nothrow) == nullptr);
  return handled;
}
