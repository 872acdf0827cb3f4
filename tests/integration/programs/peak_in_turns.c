// Four threads each build 4,000,000 bytes of small blocks and free them: one after another, or all together.
// usage: peak_in_turns turns|together
#include <pthread.h>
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

int main(int argc, char** argv) {
  CHECK(argc == 2);
  pthread_t threads[THREADS];
  pthread_barrier_init(&everyone, NULL, THREADS);
  for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, work, strstr(argv[1], "together")));
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
