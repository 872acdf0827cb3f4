// Keeps 48 MiB in a way that no hook sees, and waits for the end of its input.
// With GET it calls that function of an allocator; otherwise it makes its own system call.
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/program.h"

enum { BLOCK = 4096, BLOCKS = 12288 };

#ifdef GET
void* GET(size_t size);
SITE_CALLING(site_hidden, GET(size))
#else
static void* site_hidden(size_t size) {
  register long flags __asm__("r10") = MAP_PRIVATE | MAP_ANONYMOUS;
  register long file __asm__("r8") = -1;
  register long offset __asm__("r9") = 0;
  void* block = (void*)SYS_mmap;
  __asm__ volatile("syscall"
                   : "+a"(block)
                   : "D"(0), "S"(size), "d"(PROT_READ | PROT_WRITE), "r"(flags), "r"(file), "r"(offset)
                   : "rcx", "r11", "memory");
  return block;
}
#endif

int main(void) {
  for (int i = 0; i < BLOCKS; i++) KEEP(memset(site_hidden(BLOCK), 1, BLOCK));
  puts("ok");
  fflush(stdout);
  while (getchar() != EOF) {
  }
}
