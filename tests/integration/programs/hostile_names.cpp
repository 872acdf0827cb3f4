// Names that would be markup in a page, or commands to a terminal. With an argument, it waits for its input to end.
#include <pthread.h>

#include "tests/program.h"

struct Stream {};

OPAQUE Stream& operator<<(Stream& stream, size_t size) {
  KEEP(malloc(size));
  return stream;
}

MARKER void in_hostile_file();

int main(int argc, char** /*argv*/) {
  pthread_setname_np(pthread_self(), "</script><b>");
  Stream stream;
  stream << 3'000'000;
  in_hostile_file();
  if (argc > 1) {
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) > 0;) continue;
  }
}

#line 1 "</script><!--<script>@SCRIPT@/<img src=x onerror=document.title=1>\033]2;owned\007\xff&amp;.c"
MARKER void in_hostile_file() { KEEP(malloc(2'000'000)); }
