// A thread-per-request server: 2,000 threads that each live for a few microseconds.
// expect: site_scratch allocations=10000 bytes=640000 live_allocations=0 live_bytes=0
// expect: site_result allocations=2000 bytes=64000 live_allocations=20 live_bytes=640
#include <pthread.h>

#include "tests/program.h"

SITE(site_scratch)
SITE(site_result)

static void* request(void* id) {
  for (int i = 0; i < 5; i++) free(site_scratch(64));
  void** result = site_result(32);
  *result = id;
  if ((long)id % 2) pthread_exit(result);
  return result;
}

int main(void) {
  for (long base = 0; base < 2000; base += 8) {
    pthread_t t[8];
    for (long i = 0; i < 8; i++) CHECK(!pthread_create(&t[i], NULL, request, (void*)(base + i)));
    for (long i = 0; i < 8; i++) {
      void* result;
      CHECK(!pthread_join(t[i], &result) && *(long*)result == base + i);
      if ((base + i) % 100) free(result);
    }
  }
  puts("ok");
}
