// Known figures at awkwardly named sites, one of them inlined. With an argument, it ends by SIGKILL.
#include <csignal>
#include <vector>

#include "tests/program.h"

namespace {

constexpr size_t kMiB = size_t{1} << 20;

__attribute__((always_inline)) inline void* inlined_site(size_t size) {
  void* block = malloc(size);  // The inlined line.
  KEEP(block);
  return block;
}

}  // namespace

template <typename Tag>
struct Stream {
  OPAQUE void operator<<(size_t size) { KEEP(malloc(size)); }
};

SITE(kept_site)
SITE(churn_site)

MARKER void* inlining_caller(size_t size) {
  void* block = inlined_site(size);
  KEEP(block);
  return block;
}

MARKER void vector_site() {
  std::vector<char> bytes(8 * kMiB);
  KEEP(bytes.data());
  usleep(50'000);
}

int main(int argc, char** /*argv*/) {
  for (int i = 0; i < 3; i++) kept_site(kMiB);
  keep_one_of(1000, churn_site, 4000);
  inlining_caller(2 * kMiB);
  Stream<int>() << 300'000;
  [](size_t size) __attribute__((noinline)) { KEEP(malloc(size)); }
  (200'000);
  vector_site();
  usleep(50'000);
  if (argc > 1) raise(SIGKILL);
}
