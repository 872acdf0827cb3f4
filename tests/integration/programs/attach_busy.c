// Allocates, forks, starts threads and loads a plugin flat out, until its input ends. For each byte of input, one
// thread makes a known number of allocations. With a second argument it only allocates, on its only thread.
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "tests/program.h"

enum { kHeld = 64 };

SITE(churn)
SITE(on_request)
SITE(in_child)

static atomic_int is_done;
static _Atomic(unsigned char*) held[kHeld];

// Blocks change hands between threads, and each says how large it is.
static void swap_blocks(unsigned* seed) {
  for (int i = 0; i < 1000; i++) {
    const unsigned char eighths = 1 + rand_r(seed) % 255;
    unsigned char* block = memset(churn(eighths * 8UL), eighths, eighths * 8UL);
    block = atomic_exchange(&held[rand_r(seed) % kHeld], block);
    CHECK(!block || block[block[0] * 8 - 1] == block[0]);
    free(block);
  }
}

static void* allocate(void* argument) {
  for (unsigned seed = (unsigned)gettid(); !is_done;) swap_blocks(&seed);
  return argument;
}

static void* allocate_briefly(void* argument) {
  unsigned seed = (unsigned)gettid();
  swap_blocks(&seed);
  return argument;
}

static void* fork_children(void* argument) {
  while (!is_done) {
    const pid_t child = fork();
    if (child == 0) {
      keep_one_of(10, in_child, 1000);
      _exit(0);
    }
    CHECK(exit_status_of(child) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate_briefly, NULL) == 0 && pthread_join(thread, NULL) == 0);
  }
  return argument;
}

static void* load_plugins(void* path) {
  while (!is_done) {
    void* plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    free(((void* (*)(size_t))dlsym(plugin, "in_plugin"))(333));
    CHECK(dlclose(plugin) == 0);
  }
  return NULL;
}

int main(int argc, char** argv) {
  void* (*const jobs[])(void*) = {allocate, allocate, fork_children, load_plugins};
  const int count = argc > 2 ? 0 : 4;
  pthread_t threads[4];
  for (int i = 0; i < count; i++) CHECK(pthread_create(&threads[i], NULL, jobs[i], argv[1]) == 0);
  CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3);
  struct pollfd input = {STDIN_FILENO, POLLIN, 0};
  for (unsigned seed = 1;;) {
    for (int i = 0; i < 20; i++) swap_blocks(&seed);
    const int ready = poll(&input, 1, 0);
    CHECK(ready >= 0);
    if (ready == 0) continue;
    char byte = 0;
    if (read(STDIN_FILENO, &byte, 1) != 1) break;
    keep_one_of(1000, on_request, 100);
    CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3);
  }
  is_done = 1;
  for (int i = 0; i < count; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  return 0;
}
