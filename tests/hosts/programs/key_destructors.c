// A key's destructor sets its key again, so it runs in every round, and allocates in the very last.
// Half of the threads allocate for the first time only then. The program uses up nearly every key.
// expect: site_body allocations=1000 bytes=16000 live_allocations=100 live_bytes=1600
// expect: site_last_round allocations=2000 bytes=96000 live_allocations=200 live_bytes=9600
#include <pthread.h>
#include <stdint.h>

#include "tests/program.h"

SITE(site_body)
SITE(site_last_round)

static pthread_key_t key;

static void destructor(void* value) {
  const uintptr_t round = (uintptr_t)value;
  if (round == PTHREAD_DESTRUCTOR_ITERATIONS) keep_one_of(10, site_last_round, 48);
  pthread_setspecific(key, (void*)(round + 1));
}

static void* worker(void* allocates) {
  if (allocates) keep_one_of(10, site_body, 16);
  pthread_setspecific(key, (void*)1);
  return NULL;
}

int main(void) {
  CHECK(!pthread_key_create(&key, destructor));
  for (int i = 0; i < 200; i++) {
    if (i == 100) {
      for (int more = 0; more < 1000; more++) CHECK(!pthread_key_create(&key, destructor));
    }
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, worker, i % 2 ? &key : NULL) && !pthread_join(thread, NULL));
  }
  puts("ok");
}
