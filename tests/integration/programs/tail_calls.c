// An optimiser turns each marked call into a jump, so that its function is on no stack. It is the site all the same.
#include <string.h>

#include "tests/program.h"

#define NOT_INLINED __attribute__((noinline))

NOT_INLINED void* new_buffer(size_t size) {
  return malloc(size);  // site: new_buffer
}

NOT_INLINED char* copy_name(const char* name) {
  return strdup(name);  // site: copy_name
}

NOT_INLINED void* xmalloc(size_t size) { return malloc(size); }

NOT_INLINED void* new_table(size_t rows) {
  return xmalloc(rows * 64);  // site: new_table
}

NOT_INLINED void* new_buffer_for(const char* text) {
  return malloc(strlen(text));  // site: new_buffer_for
}

// It is on the stack of its first allocation, so its caller's address cannot stand for the jump.
NOT_INLINED void* new_buffer_with_scratch(size_t size) {
  KEEP(calloc(size, 2));  // site: new_buffer_with_scratch
  return malloc(size);
}

// Nothing tells which of these was taken.
NOT_INLINED void* new_either(size_t size) {
  if (size > 50) return calloc(size, 3);
  return malloc(size);
}

int main(int argc, char** argv) {
  const size_t size = 100 * (size_t)argc;
  KEEP(new_buffer(size));
  KEEP(copy_name(argv[0]));
  KEEP(new_table(size));
  KEEP(new_buffer_for(argv[0]));
  KEEP(new_buffer_with_scratch(size));  // site: main
  KEEP(new_either(size));               // site: main
  return 0;
}
