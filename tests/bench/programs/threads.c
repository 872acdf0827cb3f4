// Starts threads in batches. All of a batch are running, and have allocated, before any of them ends.
// usage: threads THREADS BATCH PAIRS_PER_THREAD
#include <pthread.h>

#include "tests/program.h"

SITE(site_scratch)

static pthread_barrier_t together;
static long pairs;

static void* work(void* arg) {
  for (long i = 0; i < pairs; i++) free(site_scratch(16 + i % 256));
  pthread_barrier_wait(&together);
  return arg;
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  const int batch = atoi(argv[2]);
  pairs = atol(argv[3]);
  pthread_t threads[batch];
  pthread_barrier_init(&together, NULL, batch);
  for (long left = atol(argv[1]); left > 0; left -= batch) {
    for (int i = 0; i < batch; i++) CHECK(!pthread_create(&threads[i], NULL, work, NULL));
    for (int i = 0; i < batch; i++) pthread_join(threads[i], NULL);
  }
}
