// Loses blocks in many ways, each time leaving a stale pointer where a careless scan would find it.
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/program.h"

SITE(lost_plainly)
SITE(lost_empty)
SITE(lost_large)
SITE(lost_list_head)
SITE(lost_list_node)
SITE(lost_cycle)
SITE(lost_in_dead_frame)
SITE(lost_with_freed_owner)
SITE(lost_in_reused_block)
SITE(lost_with_mapping)
SITE(lost_by_thread)
SITE(lost_in_thread_storage)
SITE(lost_as_argument)
SITE(lost_in_main)
SITE(lost_last)
SITE(held_uninitialised)

static void* volatile held;
static __thread void* volatile per_thread;

MARKER void lose_list(void) {
  void* next = NULL;
  for (int i = 0; i < 1000; i++) {
    void** node = i < 999 ? lost_list_node(32) : lost_list_head(32);
    *node = next;
    next = node;
  }
  KEEP(next);
}

MARKER void lose_cycle(void) {
  void** ring[3];
  for (int i = 0; i < 3; i++) ring[i] = lost_cycle(48);
  for (int i = 0; i < 3; i++) *ring[i] = ring[(i + 1) % 3];
  KEEP(ring);
}

MARKER void fill_frame(void* (*site)(size_t)) {
  void* volatile copies[512];
  copies[0] = site(64);
  for (int i = 1; i < 512; i++) copies[i] = copies[0];
}

MARKER void free_only_the_owner(void* (*site)(size_t), size_t count) {
  void** owner = malloc(count * sizeof *owner);
  for (size_t i = 0; i < count; i++) owner[i] = site(40);
  KEEP(owner);
  free(owner);
}

MARKER void unmap_the_owner(void) {
  void** page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *page = lost_with_mapping(72);
  KEEP(page);
  munmap(page, 4096);
}

static void* lose_on_thread(void* argument) {
  KEEP(argument);
  fill_frame(lost_by_thread);
  per_thread = lost_in_thread_storage(88);
  return NULL;
}

MARKER void run_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, lose_on_thread, lost_as_argument(96)) == 0 && pthread_join(thread, NULL) == 0);
}

int main(void) {
  void* volatile locals[16];
  locals[0] = lost_in_main(104);
  for (int i = 1; i < 16; i++) locals[i] = locals[0];
  for (int i = 0; i < 3; i++) lost_plainly(100);
  lost_empty(0);
  lost_large(1 << 20);
  lose_list();
  lose_cycle();
  free_only_the_owner(lost_with_freed_owner, 10);
  free_only_the_owner(lost_in_reused_block, 20);
  held = held_uninitialised(20 * sizeof(void*));
  unmap_the_owner();
  run_thread();
  fill_frame(lost_in_dead_frame);
  // glibc's pointer to the top of its heap lands in the last word of a block of this size.
  lost_last(5000);
  return 0;
}
