// Loads each library that it is given, uses it from two places and unloads it, so that the next takes its address.
// flags: -fno-omit-frame-pointer
#include <dlfcn.h>
#include <pthread.h>

#include "tests/program.h"

MARKER void open_index(void* library) {
  ((void (*)(void))dlsym(library, "vendor_open"))();
  KEEP(0);
}

MARKER void* serve(void* library) {
  ((void (*)(void))dlsym(library, "vendor_serve"))();
  return NULL;
}

int main(int count, char** arguments) {
  for (int i = 1; i < count; i++) {
    void* library = dlopen(arguments[i], RTLD_NOW);
    CHECK(library);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, serve, library) == 0);
    open_index(library);
    CHECK(pthread_join(thread, NULL) == 0 && dlclose(library) == 0);
  }
}
