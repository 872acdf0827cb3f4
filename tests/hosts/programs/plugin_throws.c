// A C program opens a C++ plugin, so the C++ runtime arrives late and outside the global scope.
// The plugin uses new, throws, and runs out of memory with a new_handler.
// expect: site_new allocations=20 bytes=2000 live_allocations=2 live_bytes=200
// expect: site_huge allocations=0 bytes=0 live_allocations=0 live_bytes=0
#include <dlfcn.h>

#include "tests/program.h"

int main(void) {
  char path[PATH_MAX];
  for (int round = 0; round < 2; round++) {
    void* plugin = dlopen(own_path(path, ".plugin.so"), RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    int (*run)(void) = dlsym(plugin, "plugin_run");
    CHECK(run && run() == 3);
    CHECK(!dlclose(plugin));
  }
  puts("ok");
}
