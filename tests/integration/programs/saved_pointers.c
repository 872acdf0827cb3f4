// A server that took the addresses of the allocator's functions as it started. Two threads call them without a pause,
// and for each line of input the main thread keeps one block in ten.
#include <pthread.h>

#include "tests/program.h"

static void* (*volatile saved_malloc)(size_t);
static void* (*volatile saved_calloc)(size_t, size_t);
static void* (*volatile saved_realloc)(void*, size_t);
static void (*volatile saved_free)(void*);

SITE_CALLING(site_asked, saved_malloc(size))
// For so small an alignment, glibc goes on to its own malloc.
SITE_CALLING(site_aligned, aligned_alloc(16, size))
SITE_CALLING(site_busy, saved_realloc(saved_calloc(1, 8), size))

static void* churn(void* unused) {
  for (size_t i = 0;; i++) {
    saved_free(site_busy(16 + i % 3000));
    if (i % 1000 == 0) usleep(100);
  }
  return unused;
}

int main(void) {
  saved_malloc = malloc;
  saved_calloc = calloc;
  saved_realloc = realloc;
  saved_free = free;
  pthread_t thread;
  for (int i = 0; i < 2; i++) CHECK(!pthread_create(&thread, NULL, churn, NULL));
  for (char line[16]; puts("ok"), fflush(stdout), fgets(line, sizeof line, stdin);) {
    for (int i = 0; i < 10; i++) {
      void* asked = site_asked(500);
      void* aligned = site_aligned(300);
      if (i > 0) saved_free(asked), saved_free(aligned);
    }
  }
}
