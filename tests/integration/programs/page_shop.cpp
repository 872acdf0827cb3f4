// Known figures for the HTML page. With -DMORE, a later build: one site grows, one is gone and one is new.
#include <pthread.h>

#include <vector>

#include "tests/program.h"

constexpr size_t kMiB = 1 << 20;

struct Order {
  char text[1024];
};

SITE(cache_block)
SITE(scratch_block)
SITE(old_feature)
SITE(new_feature)
SITE(worker_block)

MARKER void fill_small_cache() { KEEP(cache_block(1 * kMiB)); }

MARKER void fill_large_cache() {
#ifdef MORE
  KEEP(cache_block(7 * kMiB));
#else
  KEEP(cache_block(3 * kMiB));
#endif
}

MARKER void load_orders() {
  std::vector<Order> orders(8192);
  KEEP(orders.data());
  usleep(50'000);
}

MARKER void* work(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "packer");
  free(worker_block(4096));
  return nullptr;
}

MARKER void start_worker() {
  pthread_t thread;
  CHECK(pthread_create(&thread, nullptr, work, nullptr) == 0 && pthread_join(thread, nullptr) == 0);
}

int main() {
  fill_small_cache();
  fill_large_cache();
#ifdef MORE
  KEEP(new_feature(2 * kMiB));
#else
  KEEP(old_feature(kMiB / 2));
#endif
  load_orders();
  for (int i = 0; i < 5000; i++) free(scratch_block(100));
  start_worker();
}
