// Two threads take samples while others come and go, fork, and call setuid, whose signal a sample borrows.
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "heapmon.h"
#include "tests/program.h"

static atomic_int is_done;

MARKER void take_sample(void) {
  struct heapmon_threads sample = {0};
  CHECK(heapmon_take_threads(HEAPMON_FUNCTIONS, 60000, &sample) == 0);
  int own = 0;
  for (const struct heapmon_thread* thread = sample.threads; thread < sample.threads + sample.count; thread++) {
    CHECK(thread->state != HEAPMON_STACK_NO_ANSWER && strcmp(thread->name, "heapmon") != 0);
    own += thread->id == gettid() && strcmp(thread->frames[0].function, "take_sample") == 0;
  }
  CHECK(own == 1);
  heapmon_release_threads(&sample);
}

static void* take_samples(void* unused) {
  for (int i = 0; i < 15; i++) take_sample();
  return unused;
}

static void* allocate(void* unused) {
  for (int i = 0; i < 1000; i++) {
    void* block = malloc(100);
    KEEP(block);
    free(block);
  }
  return unused;
}

static void* stir(void* unused) {
  for (int round = 0; !is_done; round++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0 && setuid(getuid()) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    if (round % 50 != 0) continue;
    const pid_t child = fork();
    if (child == 0) take_sample(), _exit(0);
    CHECK(exit_status_of(child) == 0);
  }
  return unused;
}

int main(void) {
  pthread_t stirrer, other;
  CHECK(pthread_create(&stirrer, NULL, stir, NULL) == 0 && pthread_create(&other, NULL, take_samples, NULL) == 0);
  take_samples(NULL);
  CHECK(pthread_join(other, NULL) == 0);
  is_done = 1;
  return pthread_join(stirrer, NULL);
}
