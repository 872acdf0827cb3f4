// A program that was built on another glibc finds out which functions this one has, by weak imports and by dlsym, as
// Rust's runtime does. It must find the same ones under heapmon, which exports them all.
// expect: site_main allocations=10 bytes=800 live_allocations=1 live_bytes=80
#include <dlfcn.h>

#include "tests/program.h"

SITE(site_main)

// Under other names, because the headers may or may not declare them.
extern char weak_spawn __asm__("pidfd_spawn") __attribute__((weak));
extern char weak_spawnp __asm__("pidfd_spawnp") __attribute__((weak));
extern char weak_fork __asm__("_Fork") __attribute__((weak));
extern char weak_execveat __asm__("execveat") __attribute__((weak));
extern char weak_create __asm__("pthread_create") __attribute__((weak));

static void tell(const char* name, const void* weak) {
  printf("%s: %d %d\n", name, weak != NULL, dlsym(RTLD_DEFAULT, name) != NULL);
}

int main(void) {
  keep_one_of(10, site_main, 80);
  tell("pidfd_spawn", &weak_spawn);
  tell("pidfd_spawnp", &weak_spawnp);
  tell("_Fork", &weak_fork);
  tell("execveat", &weak_execveat);
  tell("pthread_create", &weak_create);
}
