// A program opens its plugin by bare name, which only the caller's RUNPATH finds. A pending dlerror outlives malloc.
// flags: -Wl,--enable-new-dtags,-rpath,$ORIGIN
// expect: site_plugin allocations=10 bytes=1000 live_allocations=1 live_bytes=100
// expect: site_constructor allocations=1 bytes=50 live_allocations=1 live_bytes=50
// expect: site_main allocations=10 bytes=100 live_allocations=1 live_bytes=10
#include <dlfcn.h>
#include <string.h>

#include "tests/program.h"

SITE(site_main)

int main(void) {
  CHECK(dlerror() == NULL);
  CHECK(!dlopen("no-such-plugin.so", RTLD_NOW));
  keep_one_of(10, site_main, 10);
  const char* error = dlerror();
  CHECK(error && strstr(error, "no-such-plugin.so"));

  void* plugin = dlopen("dlopen_runpath.plugin.so", RTLD_LAZY);
  CHECK(plugin);
  keep_one_of(10, dlsym(plugin, "site_plugin"), 100);
  CHECK(!dlclose(plugin) && dlerror() == NULL);
  puts("ok");
}
