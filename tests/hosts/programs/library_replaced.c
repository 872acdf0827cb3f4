// A package upgrade renames a new library over one that is loaded. The old code must not get the new names.
// expect: site_old_version allocations=20 bytes=2000 live_allocations=2 live_bytes=200
// expect: site_new_version allocations=0 bytes=0 live_allocations=0 live_bytes=0
#include <dlfcn.h>

#include "tests/program.h"

int main(void) {
  char path[PATH_MAX], upgrade[PATH_MAX];
  void* plugin = dlopen(own_path(path, ".plugin.so"), RTLD_NOW);
  CHECK(plugin);
  keep_one_of(10, dlsym(plugin, "site_old_version"), 100);
  CHECK(!rename(own_path(upgrade, ".plugin2.so"), path));
  keep_one_of(10, dlsym(plugin, "site_old_version"), 100);
  puts("ok");
}
