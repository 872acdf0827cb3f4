// A library that sets itself up in a constructor and also registers an on_exit handler there.
#include <pthread.h>

#include "tests/program.h"

SITE(site_lib_ctor)
SITE(site_lib_thread)
SITE(site_lib_dtor)
SITE(site_lib_on_exit)
SITE(site_lib_until_on_exit)

static void *tables[10], *warmed;
static void* warm_up(void* arg) {
  warmed = site_lib_thread(200);
  return arg;
}
static void very_last(int status, void* block) {
  KEEP(status);
  site_lib_on_exit(400);
  free(block);
  puts("on_exit");
}
int library_ready(void) { return warmed != NULL; }

__attribute__((constructor)) static void load(void) {
  for (int i = 0; i < 10; i++) tables[i] = site_lib_ctor(100);
  on_exit(very_last, site_lib_until_on_exit(500));
  pthread_t t;
  CHECK(!pthread_create(&t, NULL, warm_up, NULL) && !pthread_join(t, NULL));
}
__attribute__((destructor)) static void unload(void) {
  site_lib_dtor(300);
  for (int i = 0; i < 10; i++) free(tables[i]);
  puts("library destructor");
}
