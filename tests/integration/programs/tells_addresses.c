// Allocates from its own code and from generated code, prints where the two and libc lie, and waits for its input to
// end.
#include <string.h>
#include <sys/mman.h>

#include "tests/program.h"

SITE(site_held)

int main(void) {
  // sub rsp, 8; call rsi; add rsp, 8; ret
  static const unsigned char kCall[] = {0x48, 0x83, 0xec, 8, 0xff, 0xd6, 0x48, 0x83, 0xc4, 8, 0xc3};
  void* code = mmap(NULL, sizeof kCall, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(code != MAP_FAILED);
  memcpy(code, kCall, sizeof kCall);
  CHECK(site_held(4000000) && ((void* (*)(size_t, void* (*)(size_t)))code)(2000000, malloc));
  printf("%p %p %p\n", (void*)main, (void*)puts, code);
  fflush(stdout);
  while (getchar() != EOF) {
  }
}
