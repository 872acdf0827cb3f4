// A filter closes stderr, so its next output file becomes descriptor 2, and closes stdout
// before exiting. Anything written to descriptor 2 by others lands in its data.
// expect: site_record allocations=1000 bytes=64000 live_allocations=10 live_bytes=640

#include "tests/program.h"

SITE(site_record)

int main(void) {
  fclose(stderr);
  int data = dup(1);
  if (data != 2) return 1;
  for (int i = 0; i < 1000; i++) {
    void* p = site_record(64);
    if (i % 100) free(p);
  }
  if (write(data, "data\n", 5) != 5) return 1;
  return fclose(stdout) != 0;
}
