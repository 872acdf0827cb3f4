// Generated code has no unwind tables, uses rbp as an ordinary register, and calls back
// into a runtime helper that allocates.
// expect: site_object allocations=3000 bytes=120000 live_allocations=0 live_bytes=0
// expect-stack: site_object<runtime_helper<??<main allocations=3000
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/program.h"

SITE(site_object)
MARKER long runtime_helper(void) {
  free(site_object(40));
  KEEP(0);
  return 42;
}

int main(void) {
  static const unsigned char code[] = {
      0x55,             /* push rbp     */
      0x56, 0x56,       /* push rsi x 2 */
      0x48, 0x89, 0xf5, /* mov rbp, rsi */
      0xff, 0xd7,       /* call rdi     */
      0x59, 0x59,       /* pop rcx x 2  */
      0x5d, 0xc3,       /* pop rbp; ret */
  };
  char* page = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(page != MAP_FAILED && !mprotect(page, 4096, PROT_READ | PROT_WRITE));
  memcpy(page, code, sizeof code);
  CHECK(!mprotect(page, 4096, PROT_READ | PROT_EXEC));
  long (*compiled)(long (*)(void), uintptr_t) = (long (*)(long (*)(void), uintptr_t))page;
  /* A small integer, a boxed double, and a pointer to a reserved page. */
  const uintptr_t values[] = {0x2a, 0x7ff8000000000010, (uintptr_t)page + 4096};
  for (int i = 0; i < 3000; i++) CHECK(compiled(runtime_helper, values[i % 3]) == 42);
  CHECK(!munmap(page, 8192));
  puts("ok");
}
