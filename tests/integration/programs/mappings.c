// Maps, cuts, moves and replaces memory. The test knows what each site must be left with.
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "tests/program.h"

enum { PAGE = 4096, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

#define MAPPING_SITE(name) SITE_CALLING(name, mmap(NULL, size, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0))
MAPPING_SITE(map_kept)
MAPPING_SITE(map_unmapped)
MAPPING_SITE(map_holed)
MAPPING_SITE(map_in_three_steps)
MAPPING_SITE(map_odd_size)
MAPPING_SITE(map_overlaid)
MAPPING_SITE(map_moved)
MAPPING_SITE(map_failing)
MAPPING_SITE(map_racing)
MAPPING_SITE(map_in_child)
SITE_CALLING(map_64, mmap64(NULL, size, PROT_NONE, ANONYMOUS, -1, 0))
SITE_CALLING(map_file, mmap(NULL, size, PROT_READ, MAP_SHARED, memfd_create("file", 0), 0))
SITE_CALLING(grow_break, sbrk((intptr_t)size))
RESIZING_SITE(map_fixed, mmap(old, size, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0))
RESIZING_SITE(remap, mremap(old, 2 * PAGE, size, MREMAP_MAYMOVE))
SITE(heap_block)

MARKER void set_break(void* end) { CHECK(brk(end) == 0); }

static void* race(void* unused) {
  for (int i = 0; i < 2000; i++) CHECK(munmap(map_racing(PAGE), PAGE) == 0);
  map_racing(PAGE);
  free(heap_block(100));  // A thread's arena is a mapping too.
  return unused;
}

static void cut_and_replace(void) {
  CHECK(munmap(map_unmapped(3 * PAGE), 3 * PAGE) == 0);
  char* holed = map_holed(10 * PAGE);
  CHECK(munmap(holed + 2 * PAGE, 3 * PAGE) == 0 && munmap(holed + 9 * PAGE, 1) == 0);
  char* steps = map_in_three_steps(3 * PAGE);
  CHECK(munmap(steps + PAGE, PAGE) == 0 && munmap(steps, PAGE) == 0 && munmap(steps + 2 * PAGE, PAGE) == 0);
  CHECK(munmap(map_odd_size(PAGE + 100), PAGE) == 0);
  CHECK(map_fixed((char*)map_overlaid(8 * PAGE) + PAGE, 2 * PAGE) != MAP_FAILED);
  CHECK(remap(map_moved(2 * PAGE), 500 * PAGE) != MAP_FAILED);
}

int main(void) {
  errno = EDOM;
  char* kept = map_kept(5 * PAGE);
  CHECK(errno == EDOM && map_failing((size_t)1 << 60) == MAP_FAILED && errno == ENOMEM);
  CHECK(munmap(kept + 1, PAGE) == -1 && errno == EINVAL && remap(kept + 1, PAGE) == MAP_FAILED);
  cut_and_replace();
  CHECK(map_64(PAGE) != MAP_FAILED && map_file(7 * PAGE) != MAP_FAILED);

  char* old_break = grow_break(10000);
  grow_break((size_t)-4000);
  set_break(old_break + 7000);

  KEEP(heap_block(64 << 20));
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, race, NULL) == 0);
  for (int i = 0; i < 10; i++) {
    const pid_t child = fork();
    if (child == 0) _exit(munmap(kept, 5 * PAGE) != 0 || map_in_child(PAGE) == MAP_FAILED);
    CHECK(exit_status_of(child) == 0);
  }
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  return 0;
}
