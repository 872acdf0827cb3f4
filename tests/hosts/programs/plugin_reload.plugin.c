// The first of two plugins with the same code layout.

#include "tests/program.h"

SITE(site_plugin_one)
MARKER void* work_one(void) {
  char pad[256];
  KEEP(pad);
  void* p = site_plugin_one(100);
  KEEP(p);
  return p;
}
MARKER void* plugin_run(void) {
  void* p = work_one();
  KEEP(p);
  return p;
}
