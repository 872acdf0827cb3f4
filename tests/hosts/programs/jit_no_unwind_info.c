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
#ifdef __x86_64__
  static const unsigned char code[] = {
      0x55,             /* push rbp     */
      0x56, 0x56,       /* push rsi x 2 */
      0x48, 0x89, 0xf5, /* mov rbp, rsi */
      0xff, 0xd7,       /* call rdi     */
      0x59, 0x59,       /* pop rcx x 2  */
      0x5d, 0xc3,       /* pop rbp; ret */
  };
#else
  static const uint32_t code[] = {
      0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
      0xaa0103fd, /* mov x29, x1               */
      0xd63f0000, /* blr x0                    */
      0xa8c17bfd, /* ldp x29, x30, [sp], #16   */
      0xd65f03c0, /* ret                       */
  };
#endif
  const size_t size = getpagesize();
  char* page = mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(page != MAP_FAILED && !mprotect(page, size, PROT_READ | PROT_WRITE));
  memcpy(page, code, sizeof code);
  __builtin___clear_cache(page, page + size);
  CHECK(!mprotect(page, size, PROT_READ | PROT_EXEC));
  long (*compiled)(long (*)(void), uintptr_t) = (long (*)(long (*)(void), uintptr_t))page;
  /* A small integer, a boxed double, and a pointer to a reserved page. */
  const uintptr_t values[] = {0x2a, 0x7ff8000000000010, (uintptr_t)page + size};
  for (int i = 0; i < 3000; i++) CHECK(compiled(runtime_helper, values[i % 3]) == 42);
  CHECK(!munmap(page, 2 * size));
  puts("ok");
}
