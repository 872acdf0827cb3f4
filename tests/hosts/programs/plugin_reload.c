// A host loads, runs and unloads two plugins in turn. They land at the same address with the
// same code offsets but different frame sizes, and both are gone when the program ends.
// expect: site_plugin_one allocations=50 bytes=5000 live_allocations=5 live_bytes=500
// expect: site_plugin_two allocations=50 bytes=10000 live_allocations=5 live_bytes=1000
// expect-stack: site_plugin_one<work_one<plugin_run<use_plugin allocations=50
// expect-stack: site_plugin_two<work_two<plugin_run<use_plugin allocations=50
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#include "tests/program.h"

MARKER uintptr_t use_plugin(const char* suffix) {
  char path[PATH_MAX];
  own_path(path, suffix);
  void* handle = dlopen(path, RTLD_NOW);
  CHECK(handle);
  void* (*run)(void) = (void* (*)(void))dlsym(handle, "plugin_run");
  CHECK(run);
  for (int i = 0; i < 10; i++) {
    void* p = run();
    if (i) free(p);
  }
  CHECK(!dlclose(handle));
  CHECK(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
  return (uintptr_t)run;
}

int main(void) {
  int same = 0;
  uintptr_t previous = 0;
  for (int i = 0; i < 10; i++) {
    uintptr_t address = use_plugin(i % 2 ? ".plugin2.so" : ".plugin.so");
    same += address == previous;
    previous = address;
  }
  fprintf(stderr, "address reused %d times out of 9\n", same);
  puts("ok");
}
