// A program unpacks a plugin, loads it and deletes the file, as a JVM does with a native library.
// expect: site_deleted allocations=20 bytes=2000 live_allocations=2 live_bytes=200
#include <dlfcn.h>

#include "tests/program.h"

int main(void) {
  char packed[PATH_MAX], path[PATH_MAX];
  CHECK(!rename(own_path(packed, ".plugin.so"), own_path(path, ".unpacked.so")));
  void* plugin = dlopen(path, RTLD_NOW);
  CHECK(plugin && !unlink(path));
  for (int i = 0; i < 2; i++) keep_one_of(10, dlsym(plugin, "site_deleted"), 100);
  puts("ok");
}
