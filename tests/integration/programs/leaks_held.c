// Frees nothing and leaks nothing: each block is held by one pointer, in a different kind of place.
// usage: leaks_held PLUGIN
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/program.h"

SITE(held_by_global)
SITE(held_by_block)
SITE(held_by_interior_pointer)
SITE(held_in_cycle)
SITE(held_by_static_tls)
SITE(held_by_dynamic_tls)
SITE(held_by_key)
SITE(held_by_thread_stack)
SITE(held_by_register)
SITE(held_by_mapping)
SITE(held_by_shared_mapping)
SITE(held_by_break)
SITE(held_by_environment)
SITE(held_by_caller_of_exit)

static void* volatile globals[3];
static __thread void* volatile per_thread;
static void (*keep_in_plugin)(void*);
static pthread_key_t keys[40];  // Those past the 32nd are stored in a block.
static sem_t ready;
static atomic_int is_spinning;

MARKER void erase_dead_frames(void) {
  char frames[16384];
  explicit_bzero(frames, sizeof frames);
}

MARKER void hold_per_thread(void) {
  per_thread = held_by_static_tls(10);
  keep_in_plugin(held_by_dynamic_tls(20));
  CHECK(pthread_setspecific(keys[0], held_by_key(30)) == 0 && pthread_setspecific(keys[39], held_by_key(30)) == 0);
}

static void* sleep_holding(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  hold_per_thread();
  void* volatile local = held_by_thread_stack(40);
  erase_dead_frames();
  sem_post(&ready);
  while (local != NULL) pause();
  return unused;
}

static void* spin_holding(void* unused) {
  void* block = held_by_register(50);
  erase_dead_frames();
  is_spinning = 1;
  while (is_spinning) KEEP(block);
  return unused;
}

MARKER void hold_in_mapping(int sharing, void* block) {
  void** pages = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  pages[100000] = block;
}

MARKER void hold_in_memory(void) {
  void** owner = globals[0] = held_by_global(1 << 20);
  owner[(1 << 20) / sizeof(void*) - 1] = held_by_block(60);
  globals[1] = (char*)held_by_interior_pointer(70) + 33;
  void** first = globals[2] = held_in_cycle(80);
  void** second = *first = held_in_cycle(80);
  *second = first;
  hold_in_mapping(MAP_PRIVATE, held_by_mapping(90));
  hold_in_mapping(MAP_SHARED, held_by_shared_mapping(100));
  void** above_break = sbrk(4096);
  *above_break = held_by_break(110);
  putenv(memcpy(held_by_environment(120), "PATH=/", sizeof "PATH=/"));
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  keep_in_plugin = (void (*)(void*))dlsym(dlopen(argv[1], RTLD_NOW), "keep_in_plugin");
  for (int i = 0; i < 40; i++) CHECK(pthread_key_create(&keys[i], NULL) == 0);
  hold_in_memory();
  hold_per_thread();
  sem_init(&ready, 0, 0);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, sleep_holding, NULL) == 0 && sem_wait(&ready) == 0);
  CHECK(pthread_create(&thread, NULL, spin_holding, NULL) == 0);
  while (!is_spinning) usleep(1000);
  void* volatile local = held_by_caller_of_exit(130);
  printf("done\n");
  erase_dead_frames();
  exit(local == NULL);
}
