// Starts threads that name themselves, allocate once and then sleep. They are joined, or still asleep at exit.
// usage: idle_threads THREADS join|stay
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "tests/program.h"

SITE(site_state)

static sem_t started, may_end;

static void* idle(void* arg) {
  void* state = site_state(100);
  pthread_setname_np(pthread_self(), "idle");
  sem_post(&started);
  while (sem_wait(&may_end) != 0) continue;
  free(state);
  return arg;
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const int count = atoi(argv[1]);
  pthread_t* threads = calloc(count, sizeof *threads);
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 256 << 10);
  sem_init(&started, 0, 0);
  sem_init(&may_end, 0, 0);
  for (int i = 0; i < count; i++) CHECK(!pthread_create(&threads[i], &small_stack, idle, NULL));
  for (int i = 0; i < count; i++) sem_wait(&started);
  if (strcmp(argv[2], "join") == 0) {
    for (int i = 0; i < count; i++) sem_post(&may_end);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  }
  free(threads);
}
