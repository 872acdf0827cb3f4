// A game engine replaces only plain operator new and delete, to add a header to each block, and
// relies on the standard's promise that the array, nothrow and sized forms forward to them.
// expect: site_backing allocations=31 bytes=1328 live_allocations=1 live_bytes=48
#include <stdint.h>
#include <new>

#include "tests/program.h"

SITE(site_backing)
SITE(other_backing)

static bool counting;
static int news, deletes;
__attribute__((noipa)) void* operator new(size_t n) {
  auto* header = (uint64_t*)(counting ? site_backing(n + 16) : other_backing(n + 16));
  if (!header) throw std::bad_alloc();
  header[0] = 0xfeedface;
  news += counting;
  return header + 2;
}
__attribute__((noipa)) void operator delete(void* p) noexcept {
  if (!p) return;
  auto* header = (uint64_t*)p - 2;
  CHECK(header[0] == 0xfeedface);
  deletes += counting;
  free(header);
}

struct Entity {
  char data[32];
};

int main() {
  counting = true;
  Entity* world = new Entity;  // 48 bytes, kept
  KEEP(world);
  for (int i = 0; i < 10; i++) {
    Entity* a = new Entity;  // 48 bytes, released through sized delete
    KEEP(a);
    delete a;
    char* b = new char[40];  // 56 bytes
    KEEP(b);
    delete[] b;
    long* c = new (std::nothrow) long;  // 24 bytes
    KEEP(c);
    delete c;
  }
  counting = false;
  CHECK(news == 31 && deletes == 30);
  puts("ok");
}
