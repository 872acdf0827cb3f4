// Helper threads run on PTHREAD_STACK_MIN stacks and keep a path-sized buffer on them.
// expect: site_helper allocations=8000 bytes=320000 live_allocations=8 live_bytes=320
// expect-stack: site_helper<keep_one_of<with_buffer allocations=8000
#include <pthread.h>
#include <string.h>

#include "tests/program.h"

SITE(site_helper)

MARKER void* with_buffer(void* arg) {
  char path[4096];
  memset(path, '/', sizeof path);
  KEEP(path);
  keep_one_of(1000, site_helper, 40);
  CHECK(path[0] == '/' && path[4095] == '/');
  return arg;
}

int main(void) {
  pthread_attr_t attr;
  pthread_attr_init(&attr);
  CHECK(!pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN));
  pthread_t t[8];
  for (int i = 0; i < 8; i++) CHECK(!pthread_create(&t[i], &attr, with_buffer, NULL));
  for (int i = 0; i < 8; i++) pthread_join(t[i], NULL);
  puts("ok");
}
