// One thread closes every descriptor and opens its own file, over and over, while another allocates from new stacks.
// The file must always get the lowest number, and stay open and empty.
// expect: site_request allocations=32768 bytes=1048576 live_allocations=0 live_bytes=0
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "tests/many_stacks.h"

SITE(site_request)

static atomic_int is_done;

static void* reopen(void* unused) {
  while (!is_done) {
    struct stat status;
    closefrom(3);
    CHECK(open("data", O_RDWR | O_CREAT, 0600) == 3 && !fstat(3, &status) && status.st_size == 0);
    CHECK(fcntl(4, F_GETFD) < 0);
  }
  return unused;
}

int main(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, reopen, NULL));
  from_many_stacks(15, site_request, 32);
  is_done = 1;
  CHECK(!pthread_join(thread, NULL));
  puts("ok");
}
