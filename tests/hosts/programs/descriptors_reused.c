// A server expects its first file to be descriptor 3. Then it puts its own file on every number that it may use,
// 2 included, and allocates from many new stacks. Nobody else may write to that file, resize it or close it.
// expect: site_request allocations=4096 bytes=131072 live_allocations=0 live_bytes=0
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/many_stacks.h"

SITE(site_request)

static int serve(void) {
  struct rlimit limit;
  CHECK(!getrlimit(RLIMIT_NOFILE, &limit));
  const int end = limit.rlim_cur < 4096 ? (int)limit.rlim_cur : 4096;
  closefrom(3);
  const int data = open("data", O_RDWR);
  for (int fd = 2; fd < end; fd++) CHECK(dup2(data, fd) == fd);
  from_many_stacks(12, site_request, 32);
  for (int fd = 2; fd < end; fd++) CHECK(fcntl(fd, F_GETFD) == 0);
  return 0;
}

int main(void) {
  CHECK(open("data", O_RDWR | O_CREAT, 0600) == 3);
  const pid_t pid = fork();
  if (pid == 0) return serve();
  struct stat data;
  CHECK(exit_status_of(pid) == 0 && !fstat(3, &data) && data.st_size == 0 && data.st_blocks == 0);
  puts("ok");
}
