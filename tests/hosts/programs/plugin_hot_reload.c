// A program copies each build of its plugin to one name, loads it, unloads it and deletes the copy.
// expect: site_first_build allocations=10 bytes=1000 live_allocations=1 live_bytes=100
// expect: site_second_build allocations=20 bytes=2000 live_allocations=1 live_bytes=100
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#include "tests/program.h"

static void use(const char* build, const char* site, int count) {
  char path[PATH_MAX];
  const int source = open(own_path(path, build), O_RDONLY), copy = open("current.so", O_CREAT | O_WRONLY, 0700);
  CHECK(sendfile(copy, source, NULL, 1 << 30) > 0 && !close(source) && !close(copy));
  void* plugin = dlopen("./current.so", RTLD_NOW);
  CHECK(plugin);
  keep_one_of(count, dlsym(plugin, site), 100);
  CHECK(!dlclose(plugin) && !unlink("current.so"));
}

int main(void) {
  use(".plugin.so", "site_first_build", 10);
  use(".plugin2.so", "site_second_build", 20);
  puts("ok");
}
