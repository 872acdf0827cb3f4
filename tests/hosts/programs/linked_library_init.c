// A linked shared library allocates and runs a thread in its constructor, before any preloaded
// library is initialised, and cleans up after they are finalised.
// flags: -l:linked_library_init.plugin.so -Wl,-rpath,$ORIGIN
// expect: site_lib_ctor allocations=10 bytes=1000 live_allocations=0 live_bytes=0
// expect: site_lib_thread allocations=1 bytes=200 live_allocations=1 live_bytes=200
// expect: site_lib_dtor allocations=1 bytes=300 live_allocations=1 live_bytes=300
// expect: site_lib_on_exit allocations=1 bytes=400 live_allocations=1 live_bytes=400
// expect: site_lib_until_on_exit allocations=1 bytes=500 live_allocations=0 live_bytes=0

#include "tests/program.h"

int library_ready(void);

int main(void) {
  CHECK(library_ready());
  puts("main");
}
