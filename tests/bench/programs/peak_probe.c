// Preloaded to write the program's own peak memory, with its page tables, to the file `peak-kib`.
// The kernel's figure for a waited process would include the command that writes heapmon's report.
#include <fcntl.h>
#include <string.h>

#include "tests/program.h"

__attribute__((destructor)) static void write_peak(void) {
  static char status[8192];
  CHECK(read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) > 0);
  const long kib = atol(strstr(status, "VmHWM:") + 6) + atol(strstr(status, "VmPTE:") + 6);
  CHECK(dprintf(open("peak-kib", O_WRONLY | O_CREAT | O_TRUNC, 0644), "%ld\n", kib) > 0);
}
