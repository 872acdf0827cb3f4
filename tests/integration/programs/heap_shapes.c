// Builds a heap or a set of threads that is awkward for heapmon's tables, and prints its peak resident KiB.
// usage: heap_shapes blocks COUNT SIZE...   the sizes take turns; -N is a random size below N
//        heap_shapes threads COUNT          all at once, each with thousands of deep stacks that it uses often
//        heap_shapes stacks LEVELS          2^LEVELS stacks that each keep a block
//        heap_shapes flood LEVELS          2^LEVELS stacks that keep nothing; then others, and then the same, that do
//        heap_shapes names COUNT FORMAT     one after the other, each named after a number; `words` spells it in
//        letters
#include <pthread.h>
#include <string.h>

#include "tests/many_stacks.h"

SITE(site_block)

static pthread_barrier_t everyone;
static const char* format;

static OPAQUE void* keep_block(size_t size) {
  KEEP(site_block(size));
  return NULL;
}

static volatile int is_leaking;

static OPAQUE void* keep_if_leaking(size_t size) {
  void* block = site_block(size);
  return is_leaking ? NULL : block;
}

static void flood(int levels) {
  for (is_leaking = 0; is_leaking < 2; is_leaking++) {
    if (is_leaking) from_many_stacks(6, keep_if_leaking, 1001);
    from_many_stacks(is_leaking ? 12 : levels, keep_if_leaking, 1000);
  }
}

static void fill_heap(long count, int kinds, char** sizes) {
  void** blocks = calloc(count, sizeof *blocks);
  for (long i = 0; i < count; i++) {
    const long size = atol(sizes[i % kinds]);
    blocks[i] = site_block(size > 0 ? size : 1 + random() % -size);
  }
  // Replaces some, and frees all but every tenth.
  for (long i = 0; i < count; i += 7) {
    free(blocks[i]);
    blocks[i] = site_block(24);
  }
  for (long i = 0; i < count; i++) {
    if (i % 10 != 0) free(blocks[i]);
  }
  free(blocks);
}

// Each depth has its own stack pointer, and so its own place in the thread's cache.
static OPAQUE void at_each_depth(int depth) {
  for (int size = 8; size < 512; size *= 2) {
    for (int again = 0; again < 3; again++) from_many_stacks(1, site_block, size);
  }
  if (depth > 0) at_each_depth(depth - 1);
  KEEP(depth);
}

static void* stay_busy(void* unused) {
  at_each_depth(240);
  pthread_barrier_wait(&everyone);
  return unused;
}

static void* take_name(void* number) {
  char name[16] = "job-";
  unsigned digits = (unsigned)(long)number * 2654435761U;
  if (strcmp(format, "words") != 0) {
    snprintf(name, sizeof name, format, digits);
  } else {
    for (int i = 4; i < 10; i++, digits /= 20) name[i] = (char)('g' + digits % 20);
  }
  pthread_setname_np(pthread_self(), name);
  from_many_stacks(3, site_block, 64);
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc >= 3);
  const long count = atol(argv[2]);
  if (strcmp(argv[1], "blocks") == 0) {
    fill_heap(count, argc - 3, argv + 3);
  } else if (strcmp(argv[1], "stacks") == 0) {
    from_many_stacks((int)count, keep_block, 40);
  } else if (strcmp(argv[1], "flood") == 0) {
    flood((int)count);
  } else if (strcmp(argv[1], "threads") == 0) {
    pthread_t threads[count];
    pthread_barrier_init(&everyone, NULL, count);
    for (long i = 0; i < count; i++) CHECK(!pthread_create(&threads[i], NULL, stay_busy, NULL));
    for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
  } else {
    format = argv[3];
    for (long i = 0; i < count; i++) {
      pthread_t thread;
      CHECK(!pthread_create(&thread, NULL, take_name, (void*)i) && !pthread_join(thread, NULL));
    }
  }
  char line[200];
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) {
    if (strncmp(line, "VmHWM:", 6) == 0) printf("%ld\n", atol(line + 6));
  }
}
