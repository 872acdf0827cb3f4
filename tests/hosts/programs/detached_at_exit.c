// Detached workers are never stopped: they allocate and start threads while main returns.
// expect: site_setup allocations=300 bytes=24000 live_allocations=3 live_bytes=240
// expect: site_atexit allocations=1 bytes=77 live_allocations=1 live_bytes=77
#include <pthread.h>
#include <semaphore.h>

#include "tests/program.h"

SITE(site_setup)
SITE(site_atexit)
MARKER void churn(void) {
  void* p = malloc(200);
  KEEP(p);
  free(p);
}

static sem_t ready;
static void* one_shot(void* arg) {
  churn();
  return arg;
}
static void* worker(void* spawner) {
  keep_one_of(100, site_setup, 80);
  sem_post(&ready);
  for (;;) {
    for (int i = 0; i < 256; i++) churn();
    pthread_t t;
    if (spawner && !pthread_create(&t, NULL, one_shot, NULL)) pthread_join(t, NULL);
    usleep(20);
  }
  return NULL;
}
static void goodbye(void) {
  site_atexit(77);
  usleep(5000);
  puts("ok");
}

int main(void) {
  sem_init(&ready, 0, 0);
  atexit(goodbye);
  for (long i = 0; i < 3; i++) {
    pthread_t t;
    CHECK(!pthread_create(&t, NULL, worker, (void*)(long)(i == 0)) && !pthread_detach(t));
  }
  for (int i = 0; i < 3; i++)
    while (sem_wait(&ready)) {
    }
}
