// A launcher tries one path that does not exist, then re-executes itself under the same pid.
// Blocks that were never freed before the exec count as live.
// expect: site_first_image allocations=10 bytes=1000 live_allocations=1 live_bytes=100
// expect: site_after_failed_exec allocations=10 bytes=2000 live_allocations=1 live_bytes=200
// expect: site_second_image allocations=10 bytes=3000 live_allocations=1 live_bytes=300
#include <errno.h>
#include <string.h>

#include "tests/program.h"

SITE(site_first_image)
SITE(site_after_failed_exec)
SITE(site_second_image)

int main(int argc, char** argv) {
  if (argc > 1) {
    keep_one_of(10, site_second_image, 300);
    puts(argv[1]);
    return 0;
  }
  char self[PATH_MAX];
  own_path(self, "");
  keep_one_of(10, site_first_image, 100);
  CHECK(execl("/nonexistent/launcher", "launcher", (char*)NULL) == -1 && errno == ENOENT);
  keep_one_of(10, site_after_failed_exec, 200);
  execl(self, self, "ok", (char*)NULL);
  return 1;
}
