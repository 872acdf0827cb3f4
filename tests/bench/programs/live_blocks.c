// Holds many small blocks at once, then frees them.
// usage: live_blocks BLOCKS SIZE
#include "tests/program.h"

SITE(site_node)

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const size_t size = atol(argv[2]);
  void* list = NULL;
  for (long left = atol(argv[1]); left > 0; left--) {
    void** node = site_node(size);
    *node = list;
    list = node;
  }
  while (list) {
    void* next = *(void**)list;
    free(list);
    list = next;
  }
}
