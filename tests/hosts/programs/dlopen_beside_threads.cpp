// One thread loads and unloads a plugin flat out, while others allocate and throw.
// expect: site_plugin allocations=3000 bytes=300000 live_allocations=300 live_bytes=30000
// expect: site_worker allocations=100000 bytes=3200000 live_allocations=100 live_bytes=3200
// expect: site_unwinding allocations=10000 bytes=160000 live_allocations=0 live_bytes=0
#include <dlfcn.h>

#include <stdexcept>
#include <thread>

#include "tests/program.h"

SITE(site_worker)
SITE(site_unwinding)

struct Guard {
  ~Guard() { free(site_unwinding(16)); }
};

static void allocate() {
  for (int i = 0; i < 100; i++, usleep(100)) keep_one_of(1000, site_worker, 32);
}

static void throw_and_catch() {
  for (int i = 0; i < 10000; i++) {
    try {
      const Guard guard;
      throw std::runtime_error("a message that is kept on the heap");
    } catch (const std::runtime_error&) {
    }
  }
}

int main() {
  std::thread allocator(allocate), thrower(throw_and_catch);
  char path[PATH_MAX];
  own_path(path, ".plugin.so");
  for (int i = 0; i < 300; i++) {
    void* plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    keep_one_of(10, reinterpret_cast<void* (*)(size_t)>(dlsym(plugin, "site_plugin")), 100);
    CHECK(!dlclose(plugin));
  }
  allocator.join();
  thrower.join();
  puts("ok");
}
