// Reserves address space by the raw system call, as a sanitizer does. It keeps the only pointers to three blocks far
// apart in it, and loses a fourth block. Two seconds of processor time kill it.
// usage: vast_reservation GIB
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/program.h"

SITE(site_held)
SITE(site_lost)

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const size_t words = (strtoul(argv[1], NULL, 10) << 30) / sizeof(void*);
  void** area = (void**)syscall(SYS_mmap, NULL, words * sizeof(void*), PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
  const struct rlimit seconds = {2, 2};
  CHECK(area != MAP_FAILED && !setrlimit(RLIMIT_CPU, &seconds));
  site_lost(300);
  area[0] = site_held(100);
  area[words / 3] = site_held(100);
  area[words - 1] = site_held(100);
}
