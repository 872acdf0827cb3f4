// The tests edit copies of this file. Its first argument scales what grows; its second says how it ends.
#include <signal.h>
#include <string.h>

#include "heapmon.h"
#include "tests/program.h"

void* volatile kept[8];

MARKER void load_orders(size_t scale) {
  kept[0] = malloc(1000000 * scale);  // orders
  kept[1] = malloc(300000);           // index
}

MARKER void equal_twins(void) {
  kept[2] = malloc(5000);
  kept[3] = malloc(5000);
}

MARKER void parse_requests(void) {
  for (int i = 0; i < 98; i++) {
    char* text = strdup("a request");
    KEEP(text);
    free(text);
  }
}

SITE(lose_block)

int main(int argc, char** argv) {
  const char* ending = argc > 2 ? argv[2] : "";
  load_orders(argc > 1 ? atoi(argv[1]) : 1);
  equal_twins();
  parse_requests();
  if (strcmp(ending, "leak") == 0) {
    for (int i = 0; i < 10; i++) lose_block(7000);
  }
  if (strcmp(ending, "kill") == 0) raise(SIGKILL);
  if (strcmp(ending, "pause") == 0) heapmon_set_collecting(0);
  return 0;
}
