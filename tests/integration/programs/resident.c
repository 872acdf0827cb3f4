// Makes known amounts resident in each way, prints "ready", and exits when its standard input ends.
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/program.h"

enum { MIB = 1 << 20, BLOCK = 4096, SMALL_BLOCKS = 64 * MIB / BLOCK, THREADS = 4 };

static char static_data[32 * MIB];
static pthread_barrier_t filled;

static void* touched(void* memory, size_t size) {
  CHECK(memory != NULL && memory != MAP_FAILED);
  memset(memory, 1, size);
  KEEP(memory);
  return memory;
}

static void* fill_stack_and_arena(void* unused) {
  char frame[5 * MIB];
  touched(frame, sizeof frame);
  for (int i = 0; i < 2 * MIB / BLOCK; i++) touched(malloc(BLOCK), BLOCK);
  pthread_barrier_wait(&filled);
  while (unused == NULL) pause();
  return unused;
}

int main(void) {
  // Live heap: 32 MiB of small blocks, 8 in the threads, and 24 of a block that is mostly untouched.
  static void* blocks[SMALL_BLOCKS];
  for (int i = 0; i < SMALL_BLOCKS; i++) blocks[i] = touched(malloc(BLOCK), BLOCK);
  touched(malloc(200 * MIB), 24 * MIB);
  touched(mmap(NULL, 100 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 40 * MIB);
  const int file = memfd_create("file", 0);
  CHECK(ftruncate(file, 16 * MIB) == 0);
  touched(mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), 16 * MIB);
  touched(static_data, sizeof static_data);

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 * MIB);
  pthread_barrier_init(&filled, NULL, THREADS + 1);
  pthread_t thread;
  for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&thread, &attributes, fill_stack_and_arena, NULL) == 0);
  pthread_barrier_wait(&filled);
  // Free in the allocator: 32 MiB, in holes that it cannot give back.
  for (int i = 0; i < SMALL_BLOCKS; i += 2) free(blocks[i]);

  CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
  char byte = 0;
  return (int)read(STDIN_FILENO, &byte, 1);
}
