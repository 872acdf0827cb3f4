// Builds a heap, prints its pid, and waits for the end of its input. Each step is an argument:
//   fill=MIB     touched blocks of 4 KiB that stay
//   reserve=MIB  blocks of 64 KiB that stay, and are never touched
//   touch        touches those after all
//   waste=MIB    touched blocks that are freed after the last step, and cannot be given back
//   fork         goes on in a child
#include <string.h>

#include "tests/program.h"

SITE(site_filled)
SITE(site_reserved)

enum { kSmall = 4096, kLarge = 65536, kMostBlocks = 4096 };

static void *reserved[kMostBlocks], *wasted[kMostBlocks];
static int reserved_count, wasted_count;

static void take_step(const char* step) {
  int mib = 0;
  if (sscanf(step, "fill=%d", &mib) == 1) {
    for (int i = 0; i < (mib << 20) / kSmall; i++) KEEP(memset(site_filled(kSmall), 1, kSmall));
  } else if (sscanf(step, "reserve=%d", &mib) == 1) {
    for (int i = 0; i < (mib << 20) / kLarge; i++) reserved[reserved_count++] = site_reserved(kLarge);
  } else if (sscanf(step, "waste=%d", &mib) == 1) {
    for (int i = 0; i < (mib << 20) / kLarge; i++) wasted[wasted_count++] = memset(site_filled(kLarge), 1, kLarge);
    KEEP(site_filled(kLarge));
  } else if (strcmp(step, "touch") == 0) {
    for (int i = 0; i < reserved_count; i++) KEEP(memset(reserved[i], 1, kLarge));
  } else {
    CHECK(strcmp(step, "fork") == 0);
    const pid_t child = fork();
    if (child != 0) exit(exit_status_of(child));
  }
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) take_step(argv[i]);
  for (int i = 0; i < wasted_count; i++) free(wasted[i]);
  dprintf(STDOUT_FILENO, "%d\n", getpid());
  char byte = 0;
  return (int)read(STDIN_FILENO, &byte, 1);
}
