// Locks its memory with the flags that it is given, allocates, and prints what came of it.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void* volatile kept;

static void* site_blocks(void* made) {
  for (int i = 0; i < 20000; ++i) *(int*)made += (kept = malloc(64)) != NULL;
  return NULL;
}

static long locked_kib(void) {
  FILE* status = fopen("/proc/self/status", "r");
  long kib = -1;
  for (char line[256]; fgets(line, sizeof line, status) != NULL;) {
    if (strncmp(line, "VmLck:", 6) == 0) kib = strtol(line + 6, NULL, 10);
  }
  fclose(status);
  return kib;
}

int main(int count, char** arguments) {
  if (count != 3) return 2;
  kept = malloc(strtoul(arguments[2], NULL, 10));
  const int error = mlockall((int)strtol(arguments[1], NULL, 10)) == 0 ? 0 : errno;
  int made = 0;
  site_blocks(&made);
  printf("%d %d %ld\n", error, made, locked_kib());
  return 0;
}
