// Loads each plugin that it is given from a memfd, and calls its main. The first argument says what it does with each
// afterwards: "keep" the descriptor, "close" it, or "unload" the plugin too. The memfds all have one name.
#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "tests/program.h"

int main(int count, char** arguments) {
  for (int i = 2; i < count; i++) {
    // The loader knows a module by its path, so each needs a number of its own.
    const int created = memfd_create("plugin", 0), memory = dup2(created, 20 + i);
    CHECK(close(created) == 0 && sendfile(memory, open(arguments[i], O_RDONLY), NULL, 1 << 24) > 0);
    char path[40];
    snprintf(path, sizeof path, i % 2 ? "/dev/fd/%d" : "/proc/self/fd/%d", memory);
    void* plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin && (strcmp(arguments[1], "keep") == 0 || close(memory) == 0));
    ((int (*)(int, char**))dlsym(plugin, "main"))(0, NULL);
    if (strcmp(arguments[1], "unload") == 0) CHECK(dlclose(plugin) == 0);
  }
}
