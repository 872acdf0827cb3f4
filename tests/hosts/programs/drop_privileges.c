// A daemon started as root becomes nobody, and verifies that no thread kept the old user.
// Started as anyone else, it keeps its user.
// report: recovered
// expect: site_privileged allocations=100 bytes=3200 live_allocations=1 live_bytes=32
// expect: site_unprivileged allocations=100 bytes=6400 live_allocations=1 live_bytes=64
#include <dirent.h>
#include <grp.h>

#include "tests/program.h"

SITE(site_privileged)
SITE(site_unprivileged)

int main(void) {
  keep_one_of(100, site_privileged, 32);
  uid_t user = getuid() ? getuid() : 65534;
  if (getuid() == 0) CHECK(!setgroups(0, NULL) && !setgid(65534));
  CHECK(!setuid(user));
  DIR* tasks = opendir("/proc/self/task");
  CHECK(tasks);
  for (struct dirent* task; (task = readdir(tasks));) {
    char text[512];
    snprintf(text, sizeof text, "/proc/self/task/%s/status", task->d_name);
    FILE* status = task->d_name[0] == '.' ? NULL : fopen(text, "r");
    if (!status) continue;
    unsigned real, effective;
    while (fgets(text, sizeof text, status))
      if (sscanf(text, "Uid: %u %u", &real, &effective) == 2) CHECK(real == user && effective == user);
    fclose(status);
  }
  closedir(tasks);
  keep_one_of(100, site_unprivileged, 64);
  puts("ok");
}
