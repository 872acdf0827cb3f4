// A job lowers its own soft limits on file size and stack, and uses up its address space, before it ends.
// expect: site_job allocations=4096 bytes=131072 live_allocations=0 live_bytes=0
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/many_stacks.h"

SITE(site_job)

static void lower(int resource, rlim_t value) {
  struct rlimit limit;
  CHECK(!getrlimit(resource, &limit));
  limit.rlim_cur = value;
  CHECK(!setrlimit(resource, &limit));
}

int main(void) {
  puts("ok");
  lower(RLIMIT_FSIZE, 100);
  lower(RLIMIT_STACK, 32 << 10);
  from_many_stacks(12, site_job, 32);
  lower(RLIMIT_AS, 64 << 20);
  while (mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
  }
}
