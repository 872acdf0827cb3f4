// An allocator that leaves by longjmp when it is asked for too much, and a program that then goes on.
// usage: jumping_allocator main|thread
#include <pthread.h>
#include <setjmp.h>
#include <string.h>

#include "tests/program.h"

enum { TOO_MUCH = 1 << 30 };

#ifdef ALLOCATOR
extern jmp_buf refusal;
void* __libc_malloc(size_t size);

void* malloc(size_t size) {
  if (size == TOO_MUCH) longjmp(refusal, 1);
  return __libc_malloc(size);
}
#else
jmp_buf refusal;

SITE(site_any)

static void* work(void* unused) {
  if (!setjmp(refusal)) site_any(TOO_MUCH);
  keep_one_of(10, site_any, 40);
  return unused;
}

int main(int argc, char** argv) {
  pthread_t thread;
  CHECK(argc == 2);
  if (strcmp(argv[1], "main") == 0) return work(NULL) != NULL;
  CHECK(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
}
#endif
