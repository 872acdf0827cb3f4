// glibc loads and unloads character-set modules by itself, without dlclose. A plugin then takes their addresses.
// expect: site_plugin allocations=50 bytes=5000 live_allocations=5 live_bytes=500
#include <dlfcn.h>
#include <iconv.h>

#include "tests/program.h"

int main(void) {
  const char* const charsets[] = {"UTF-16", "UTF-32", "UTF-7", "ISO-8859-1", "ISO-8859-15", "CP1252"};
  char path[PATH_MAX];
  own_path(path, ".plugin.so");
  for (int round = 0; round < 5; round++) {
    for (int i = 0; i < 6; i++) {
      iconv_t converter = iconv_open(charsets[i], "UTF-8");
      CHECK(converter != (iconv_t)-1 && !iconv_close(converter));
    }
    void* plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    keep_one_of(10, dlsym(plugin, "site_plugin"), 100);
    CHECK(!dlclose(plugin));
  }
  puts("ok");
}
