// A worker calls exit. Static destructors, a destructor function and a handler that registers another all allocate,
// and a stream's last flush, which comes after every one of them, still reaches its reader.
// exit: 7
// expect: site_static allocations=1 bytes=100 live_allocations=0 live_bytes=0
// expect: site_at_exit allocations=4 bytes=40 live_allocations=4 live_bytes=40
#include <thread>

#include "tests/program.h"

SITE(site_static)
SITE(site_at_exit)

static void farewell(const char* who) {
  site_at_exit(10);
  puts(who);
}

struct Registry {
  void* table = site_static(100);
  ~Registry() {
    free(table);
    farewell("static destructor");
  }
};
static Registry registry;

__attribute__((destructor(101))) static void unload() { farewell("destructor function"); }

int main() {
  atexit([] {
    farewell("handler");
    atexit([] { farewell("late handler"); });
  });
  std::thread([] { exit(7); }).join();
}
