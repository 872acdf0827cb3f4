// Plugins opened with RTLD_DEEPBIND or dlmopen bind past every preloaded malloc. The program frees what the first
// allocates, at addresses that it has used itself, and all figures stay right.
// expect: site_main allocations=200 bytes=20000 live_allocations=2 live_bytes=200
// expect: site_plugin allocations=101 bytes=10100 live_allocations=2 live_bytes=200
#include <dlfcn.h>

#include "tests/program.h"

SITE(site_main)

int main(void) {
  char path[PATH_MAX];
  void* deep = dlopen(own_path(path, ".plugin.so"), RTLD_NOW | RTLD_DEEPBIND);
  void* apart = dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
  CHECK(deep && apart);
  keep_one_of(100, site_main, 100);
  keep_one_of(100, dlsym(deep, "site_plugin"), 100);
  void* (*allocate_apart)(size_t) = dlsym(apart, "site_plugin");
  CHECK(allocate_apart(100));
  CHECK(!dlclose(deep) && !dlclose(apart));
  keep_one_of(100, site_main, 100);
  puts("ok");
}
