// In the static command, every call of dlopen comes here, elfutils' own too. A library of the machine's would bring
// the machine's glibc into a process that already has another.
#include <stddef.h>

void* __wrap_dlopen(const char* name, int flags) {
  (void)name;
  (void)flags;
  return NULL;
}
