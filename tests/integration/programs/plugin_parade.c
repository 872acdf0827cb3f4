// Loads COUNT modules one after the other, and unloads each. Each allocates a block, and every thousandth keeps it.
// usage: plugin_parade PLUGIN COUNT; built with -DPLUGIN, this file is the plugin
#include <dlfcn.h>

#include "tests/program.h"

#ifdef PLUGIN
SITE(site_plugin)
#else
int main(int argc, char** argv) {
  CHECK(argc == 3);
  char* folder = getcwd(NULL, 0);
  for (long i = 1; i <= atol(argv[2]); i++) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/plugin%ld.so", folder, i);
    CHECK(symlink(argv[1], name) == 0);
    void* plugin = dlopen(name, RTLD_NOW);
    CHECK(plugin);
    void* block = ((void* (*)(size_t))dlsym(plugin, "site_plugin"))(1000);
    CHECK(dlclose(plugin) == 0);
    if (i % 1000 == 0) continue;
    free(block);
    unlink(name);
  }
}
#endif
