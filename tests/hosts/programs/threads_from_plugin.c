// The first threads are a plugin's, which before glibc 2.34 also brings libpthread. The main thread then leaves first.
// expect: site_main allocations=10 bytes=800 live_allocations=1 live_bytes=80
// expect: site_plugin allocations=40 bytes=4000 live_allocations=4 live_bytes=400
#include <dlfcn.h>

#include "tests/program.h"

SITE(site_main)

int main(void) {
  keep_one_of(10, site_main, 80);
  char path[PATH_MAX];
  void* plugin = dlopen(own_path(path, ".plugin.so"), RTLD_NOW);
  CHECK(plugin);
  puts("ok");
  ((void (*)(void))dlsym(plugin, "start_threads_and_leave"))();
}
