// Makes a few calls of every kind, says whether it has a profile yet, and then does what its argument names.
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>

#include "tests/program.h"

SITE(site_kept)
SITE(site_large)
SITE(site_many)
SITE_CALLING(site_zeroed, calloc(size, 3))
SITE_CALLING(site_aligned, memalign(256, size))
SITE_CALLING(site_mapped, mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
RESIZING_SITE(site_resized, realloc(old, size))
#ifdef BY_OLD_NAME
void* __libc_malloc(size_t size);
SITE_CALLING(site_old_name, __libc_malloc(size))
#endif

static int has_profile(void) {
  static char maps[1 << 16];
  const int file = open("/proc/self/maps", O_RDONLY);
  size_t size = 0;
  for (ssize_t got; (got = read(file, maps + size, sizeof maps - 1 - size)) > 0;) size += got;
  close(file);
  return strstr(maps, ".heapmon") != NULL;
}

static long now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void* in_thread(void* block) {
  free(block);
  return NULL;
}

static void map_once(int number) {
  KEEP(number);
  site_mapped(4096);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const char* then = argv[1];
  keep_one_of(10, site_kept, 100);
  void* zeroed = site_zeroed(50);
  free(site_aligned(1000));
  free(site_resized(site_resized(site_resized(NULL, 10), 5000), 200000));
  char* mapped = site_mapped(3 << 16);
  munmap(mapped, 1 << 16);
  dprintf(STDOUT_FILENO, has_profile() ? "early\n" : "late\n");

  if (strcmp(then, "end") == 0) return 0;
#ifdef SERVES
  listen(-1, 1);
#endif
  if (strcmp(then, "die") == 0) raise(SIGKILL);
  if (strcmp(then, "idle") == 0) {
    for (const long start = now_ms(); now_ms() < start + 300;) continue;
  }
  if (strcmp(then, "signal") == 0) {
    signal(SIGALRM, map_once);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + getpid() % 50}, NULL) == 0);
  }
  if (strcmp(then, "many") == 0 || strcmp(then, "signal") == 0) keep_one_of(20000, site_many, 8);
  if (strcmp(then, "fork") == 0 && fork() != 0) return wait(NULL) < 0;
  if (strcmp(then, "thread") == 0) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, in_thread, zeroed) == 0 && pthread_join(thread, NULL) == 0);
  } else {
    free(zeroed);
  }
#ifdef BY_OLD_NAME
  site_old_name(77);
#endif
  if (strcmp(then, "idle") == 0) CHECK(has_profile());
  munmap(mapped + (1 << 16), 1 << 16);
  site_large(2 << 20);
  if (strcmp(then, "grow-and-die") == 0) raise(SIGKILL);
}
