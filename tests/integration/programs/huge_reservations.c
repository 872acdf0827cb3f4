// Keeps one block and one small mapping, and reserves and releases 32 TiB of address space over and over.
// usage: huge_reservations TIMES
#include <sys/mman.h>

#include "tests/program.h"

SITE(site_held)

__attribute__((noinline)) static void site_small_mapping(void) {
  CHECK(mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

int main(int argc, char** argv) {
  CHECK(argc == 2 && site_held(2000000));
  site_small_mapping();
  const size_t size = 32UL << 40;
  for (long times = strtol(argv[1], NULL, 10); times > 0; times--) {
    void* room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(room != MAP_FAILED && !munmap(room, size));
  }
}
