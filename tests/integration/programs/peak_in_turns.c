// Four threads each build 4,000,000 bytes of small blocks and free them: one after another, or all together.
// Or the first thread holds as much as a timer's thread, which libc starts unseen.
// usage: peak_in_turns turns|together|timer
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

#include "tests/program.h"

SITE(site_block)

enum { THREADS = 4, BLOCKS = 40000 };
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t everyone;

static void* work(void* together) {
  void* blocks[BLOCKS];
  if (!together) pthread_mutex_lock(&turn);
  for (int i = 0; i < BLOCKS; i++) blocks[i] = site_block(100);
  if (together) pthread_barrier_wait(&everyone);
  for (int i = 0; i < BLOCKS; i++) free(blocks[i]);
  if (!together) pthread_mutex_unlock(&turn);
  pthread_barrier_wait(&everyone);
  return NULL;
}

static void fire(union sigval has_fired) {
  free(site_block(4000000));
  sem_post(has_fired.sival_ptr);
}

static void overlap_with_timer(void) {
  static sem_t has_fired;
  struct sigevent event = {
      .sigev_notify = SIGEV_THREAD, .sigev_notify_function = fire, .sigev_value.sival_ptr = &has_fired};
  const struct itimerspec at_once = {.it_value.tv_nsec = 1};
  timer_t timer;
  CHECK(!sem_init(&has_fired, 0, 0) && !timer_create(CLOCK_MONOTONIC, &event, &timer));
  void* block = site_block(4000000);
  CHECK(!timer_settime(timer, 0, &at_once, NULL) && !sem_wait(&has_fired));
  free(block);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  if (strcmp(argv[1], "timer") == 0) return overlap_with_timer(), 0;
  pthread_t threads[THREADS];
  pthread_barrier_init(&everyone, NULL, THREADS);
  for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, work, strstr(argv[1], "together")));
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
