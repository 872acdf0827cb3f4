// The second of two plugins with the same code layout; its middle frame is larger.

#include "tests/program.h"

SITE(site_plugin_two)
MARKER void* work_two(void) {
  char pad[768];
  KEEP(pad);
  void* p = site_plugin_two(200);
  KEEP(p);
  return p;
}
MARKER void* plugin_run(void) {
  void* p = work_two();
  KEEP(p);
  return p;
}
