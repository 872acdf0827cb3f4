// A linked library replaces operator new and delete with a pool of its own. Its blocks must never reach free.
// flags: -l:pooled_operator_new.plugin.so -Wl,-rpath,$ORIGIN
// expect: site_plain allocations=10 bytes=640 live_allocations=1 live_bytes=64
#include <new>

#include "tests/program.h"

extern "C" int pool_blocks_in_use();

SITE(site_plain)

int main() {
  const int before = pool_blocks_in_use();
  auto* one = new long;
  auto* many = new char[40];
  auto* quiet = new (std::nothrow) long;
  KEEP(one);
  KEEP(many);
  KEEP(quiet);
  CHECK(pool_blocks_in_use() == before + 3);
  delete one;
  delete[] many;
  delete quiet;
  CHECK(pool_blocks_in_use() == before);
  keep_one_of(10, site_plain, 64);
  puts("ok");
}
