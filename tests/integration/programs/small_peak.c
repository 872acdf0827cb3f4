// After a pause, 20 threads each hold 30,000 bytes at the same moment, while the first thread waits for them with an
// open buffer. With `die`, the process is killed at that moment.
// usage: small_peak BLOCKS_A_THREAD [die]
#include <pthread.h>
#include <signal.h>

#include "tests/program.h"

SITE(site_block)

enum { THREADS = 20, BYTES = 30000 };
static pthread_barrier_t everyone;
static int count, dies;

static void* work(void* unused) {
  void* blocks[count];
  usleep(30000);
  for (int i = 0; i < count; i++) blocks[i] = site_block(BYTES / count);
  pthread_barrier_wait(&everyone);
  if (dies) raise(SIGKILL);
  for (int i = 0; i < count; i++) free(blocks[i]);
  return unused;
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  count = atoi(argv[1]);
  dies = argc > 2;
  pthread_t threads[THREADS];
  pthread_barrier_init(&everyone, NULL, THREADS);
  for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, work, NULL));
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
