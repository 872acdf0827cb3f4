// A thread_local cache frees and allocates as its thread ends, and wakes a second one that does the same.
// expect: site_cache allocations=51 bytes=5100 live_allocations=0 live_bytes=0
// expect: site_farewell allocations=102 bytes=2040 live_allocations=102 live_bytes=2040
#include <thread>

#include "tests/program.h"

SITE(site_cache)
SITE(site_farewell)

struct Log {
  ~Log() { site_farewell(20); }
};

struct Cache {
  void* block = site_cache(100);
  ~Cache() {
    thread_local Log log;
    KEEP(&log);
    free(block);
    site_farewell(20);
  }
};

static void use_cache() {
  thread_local Cache cache;
  KEEP(cache.block);
}

int main() {
  use_cache();
  for (int i = 0; i < 50; i++) std::thread(use_cache).join();
  puts("ok");
}
