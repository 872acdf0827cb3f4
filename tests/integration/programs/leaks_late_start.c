// Stands between heapmon and libc's pthread_create, and holds back a thread that has attributes, as heapmon's own has.
// Meanwhile the thread keeps a copy of `inherited`, as a new thread keeps the registers of its creator.
// flags: -shared -fPIC
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

#include "tests/program.h"

void* volatile inherited;
int late_threads;

static void* (*late_routine)(void*);
static sem_t has_copied;

static void* start_late(void* argument) {
  void* copy = inherited;
  sem_post(&has_copied);
  sleep(1);
  KEEP(copy);
  return late_routine(argument);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*), void* argument) {
  __typeof__(pthread_create)* create = dlsym(RTLD_NEXT, "pthread_create");
  if (attributes == NULL) return create(thread, attributes, routine, argument);
  late_routine = routine;
  late_threads++;
  CHECK(sem_init(&has_copied, 0, 0) == 0 && create(thread, attributes, start_late, argument) == 0);
  return sem_wait(&has_copied);
}
