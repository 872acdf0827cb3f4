// A pool thread does a little work early on, then sleeps until the process ends.
// expect: site_from_main allocations=10 bytes=1000 live_allocations=0 live_bytes=0
// expect: site_from_pool allocations=7 bytes=350 live_allocations=4 live_bytes=200
#include <pthread.h>
#include <semaphore.h>

#include "tests/program.h"

SITE(site_from_main)
SITE(site_from_pool)

static sem_t done;
static void *inbox[10], *outbox[7];
static void* pool(void* arg) {
  for (int i = 0; i < 7; i++) outbox[i] = site_from_pool(50);
  for (int i = 0; i < 10; i++) free(inbox[i]);
  sem_post(&done);
  for (;;) pause();
  return arg;
}

int main(void) {
  sem_init(&done, 0, 0);
  for (int i = 0; i < 10; i++) inbox[i] = site_from_main(100);
  pthread_t t;
  CHECK(!pthread_create(&t, NULL, pool, NULL));
  while (sem_wait(&done)) {
  }
  for (int i = 0; i < 3; i++) free(outbox[i]);
  puts("ok");
}
