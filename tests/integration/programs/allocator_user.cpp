// Uses malloc, realloc, new and sized delete, and prints the usable size of a 1-byte block, which tells whose it is.
#include <malloc.h>

#include <new>
#include <thread>

#include "tests/program.h"

SITE(site_malloc)
SITE_CALLING(site_calloc, calloc(size, 1))
SITE_CALLING(site_aligned, aligned_alloc(64, size))
SITE_CALLING(site_new, operator new(size))
SITE_CALLING(site_new_aligned, operator new[](size, std::align_val_t{64}))
RESIZING_SITE(site_realloc, realloc(old, size))

static void work() {
  static thread_local void* tiny[1000];
  for (auto& block : tiny) block = site_malloc(8);
  for (int i = 1; i < 1000; i++) free(tiny[i]);
  keep_one_of(1000, site_calloc, 24);
  keep_one_of(1000, site_aligned, 128);
  for (int i = 0; i < 1000; i++) {
    void* plain = site_new(40);
    void* aligned = site_new_aligned(192);
    void* resized = site_realloc(malloc(10), 300);
    if (i == 0) continue;
    operator delete(plain, 40);
    operator delete[](aligned, 192, std::align_val_t{64});
    free(resized);
  }
}

int main() {
  work();
  std::thread(work).join();
  printf("%zu\n", malloc_usable_size(malloc(1)));
}
