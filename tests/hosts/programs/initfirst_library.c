// A linked library asks to be initialised before all others, libc included, and allocates and sets an exit handler.
// expect: site_earliest allocations=10 bytes=400 live_allocations=1 live_bytes=40
// flags: -l:initfirst_library.plugin.so -Wl,-rpath,$ORIGIN
#include "tests/program.h"

const char* greeting(void);

int main(void) { puts(greeting()); }
