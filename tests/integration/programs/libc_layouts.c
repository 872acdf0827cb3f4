// usage: libc_layouts headers BYTES | stacks | stacks_below_blocks | descriptors | small_blocks
// Gives glibc's memory the layout of another version, says "ok", and ends when its input does.
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/program.h"

enum { kMiB = 1 << 20, kThreads = 4, kGuardInstall = 102 };

static void* volatile kept[32];
static pthread_barrier_t ready;
static int hides_descriptors, sleepers;

// Holds 32 MiB in blocks with mappings of their own, whose headers leave out that many bytes of the mapping. A mapping
// of its own lies beside them, of which 64 MiB are touched.
static void change_headers(size_t left_out) {
  for (int i = 0; i < 32; i++) {
    size_t* block = kept[i] = memset(malloc(kMiB), 1, kMiB);
    KEEP(block);
    ((volatile size_t*)block)[-1] = kMiB + (size_t)getpagesize() - left_out + 2;
  }
  memset(mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 64 * kMiB);
}

MARKER void keep_ten_of_many(void) {
  static void* volatile blocks[1000];
  for (int i = 0; i < 1000; i++) blocks[i] = malloc(40);
  for (int i = 10; i < 1000; i++) free(blocks[i]);
}

MARKER void lose_block(void) {
  void* volatile locals[4 * (size_t)kMiB / sizeof(void*)];
  memset((void*)locals, 1, sizeof locals);
  locals[0] = malloc(1000);
  KEEP(locals);
}

static void* work(void* unused) {
  pthread_attr_t attributes;
  void* bottom = NULL;
  size_t size = 0;
  CHECK(!pthread_getattr_np(pthread_self(), &attributes) && !pthread_attr_getstack(&attributes, &bottom, &size));
  pthread_attr_destroy(&attributes);
  madvise(bottom, getpagesize(), kGuardInstall);  // As glibc 2.42 does, where the kernel can.
  lose_block();
  pthread_barrier_wait(&ready);
  // heapmon knows a descriptor by its pointers into itself. The thread only sleeps from now on.
  volatile size_t* words = (size_t*)pthread_self();
  for (size_t i = 1; hides_descriptors && i < 200; i++) {
    if (words[i] - (size_t)words < 2048) words[i] += 8;
  }
  __atomic_add_fetch(&sleepers, 1, __ATOMIC_SEQ_CST);
  for (;;) syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
  return unused;
}

// Each touches 4 MiB of a stack that has no guard mapping, and loses a block.
static void start_threads(int joins_blocks) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 * (size_t)kMiB);
  pthread_attr_setguardsize(&attributes, 0);
  pthread_barrier_init(&ready, NULL, kThreads + 1);
  for (int i = 0; i < kThreads; i++) {
    if (joins_blocks) {
      // Before Linux 6.7 nothing sets a stack's mapping apart from its neighbour's.
      char* block = kept[i] = malloc(kMiB);
      madvise(block - 16, kMiB + getpagesize(), MADV_NOHUGEPAGE);
    }
    pthread_t thread;
    CHECK(pthread_create(&thread, &attributes, work, NULL) == 0);
  }
  pthread_barrier_wait(&ready);
  while (__atomic_load_n(&sleepers, __ATOMIC_SEQ_CST) != kThreads) usleep(1000);
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  hides_descriptors = strcmp(argv[1], "descriptors") == 0;
  if (strcmp(argv[1], "headers") == 0) {
    change_headers(strtoul(argv[2], NULL, 10));
  } else if (strcmp(argv[1], "small_blocks") == 0) {
    keep_ten_of_many();
  } else {
    start_threads(strcmp(argv[1], "stacks_below_blocks") == 0);
  }
  char byte = 0;
  CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3 && read(STDIN_FILENO, &byte, 1) == 0);
}
