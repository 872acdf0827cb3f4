// A crash reporter copies the module list from a dl_iterate_phdr callback, allocating under
// the loader's lock and taking a table mutex that another thread holds while it allocates.
// expect: site_module allocations=2000 bytes=128000 live_allocations=0 live_bytes=0
// expect: site_other_thread allocations=20000 bytes=640000 live_allocations=0 live_bytes=0
// expect: site_under_mutex allocations=1 bytes=48 live_allocations=1 live_bytes=48
#include <link.h>
#include <pthread.h>
#include <semaphore.h>

#include "tests/program.h"

SITE(site_module)
SITE(site_other_thread)
SITE(site_under_mutex)

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static sem_t table_held, in_callback;

static int copy_module(struct dl_phdr_info* info, size_t size, void* arg) {
  KEEP(info);
  KEEP(size);
  KEEP(arg);
  for (int i = 0; i < 10; i++) free(site_module(64));
  return 1; /* the first module only, so that the count is fixed */
}
static int publish_module(struct dl_phdr_info* info, size_t size, void* arg) {
  KEEP(info);
  KEEP(size);
  KEEP(arg);
  sem_post(&in_callback);
  pthread_mutex_lock(&table);
  pthread_mutex_unlock(&table);
  return 1;
}
static void* other(void* arg) {
  for (int i = 0; i < 20000; i++) free(site_other_thread(32));
  pthread_mutex_lock(&table);
  sem_post(&table_held);
  while (sem_wait(&in_callback)) {
  }
  site_under_mutex(48);
  pthread_mutex_unlock(&table);
  return arg;
}

int main(void) {
  sem_init(&table_held, 0, 0);
  sem_init(&in_callback, 0, 0);
  pthread_t t;
  CHECK(!pthread_create(&t, NULL, other, NULL));
  for (int i = 0; i < 200; i++) dl_iterate_phdr(copy_module, NULL);
  while (sem_wait(&table_held)) {
  }
  CHECK(write(1, "copied\n", 7) == 7);
  dl_iterate_phdr(publish_module, NULL);
  pthread_join(t, NULL);
  puts("ok");
}
