// A pool of std::threads, whose start routine is the C++ library's.
#include <thread>
#include <vector>

#include "tests/program.h"

SITE(site_request)

MARKER void serve() { keep_one_of(10, site_request, 100); }

int main() {
  std::vector<std::thread> pool(4);
  for (std::thread& thread : pool) thread = std::thread(serve);
  for (std::thread& thread : pool) thread.join();
}
