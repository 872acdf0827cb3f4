// A program opens a plugin by a relative path, then changes folder before the plugin first allocates.
// expect: site_plugin allocations=10 bytes=1000 live_allocations=1 live_bytes=100
#include <dlfcn.h>
#include <libgen.h>

#include "tests/program.h"

int main(void) {
  char self[PATH_MAX];
  CHECK(!chdir(dirname(own_path(self, ""))));
  void* plugin = dlopen("./dlopen_relative.plugin.so", RTLD_NOW);
  CHECK(plugin && !chdir("/"));
  keep_one_of(10, dlsym(plugin, "site_plugin"), 100);
  puts("ok");
}
