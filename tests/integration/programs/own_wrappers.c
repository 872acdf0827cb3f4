// Wrappers and arenas with names that no list has, and functions that only look like them. Each marked line must be a
// site, in the function named, and no other line may be.
#include <stdint.h>
#include <string.h>

#include "tests/program.h"

#ifdef INLINED
#define WRAPPER static inline __attribute__((always_inline))
#else
#define WRAPPER MARKER
#endif

size_t bytes_in_use;

WRAPPER void* obtain(size_t size) {
  void* block = malloc(size);
  if (block == NULL) abort();
  bytes_in_use += size;
  return block;
}

// It has one caller, which has several.
WRAPPER void* obtain_with_header(size_t size) {
  size_t* header = malloc(((size + 15) & ~(size_t)15) + 16);
  if (header == NULL) abort();
  header[0] = size;
  return header + 2;
}

WRAPPER void* obtain_zeroed(const char* purpose, int length) {
  KEEP(purpose);
  void* block = obtain_with_header(length);
  memset(block, 0, length);
  KEEP(block);
  return block;
}

MARKER void* obtain_aligned(size_t size) {
  void* block = NULL;
  return posix_memalign(&block, 64, size) == 0 ? block : NULL;
}

MARKER char* duplicate(const char* text) {
  const size_t size = strlen(text) + 1;
  char* copy = obtain(size);
  memcpy(copy, text, size);
  KEEP(copy);
  return copy;
}

struct Region {
  char *next, *end;
};

MARKER void add_chunk(struct Region* region) {
  region->next = malloc(4096);
  region->end = region->next + 4096;
}

MARKER void* carve(struct Region* region, size_t size) {
  if ((size_t)(region->end - region->next) < size) add_chunk(region);
  char* piece = region->next;
  region->next += size;
  return piece;
}

struct Order {
  long id;
  char note[];
};

// A factory: it passes a size and returns the block, but it makes one type.
MARKER struct Order* new_order(size_t note_size) {
  struct Order* order = obtain(sizeof *order + note_size);  // site: new_order
  order->id = 1;
  return order;
}

MARKER void* new_handle(size_t id) {
  KEEP(id);
  void* handle = malloc(48);  // site: new_handle
  KEEP(handle);
  return handle;
}

MARKER char* new_ruler(size_t size) {
  char* text = malloc(size);  // site: new_ruler
  memset(text, '-', size);
  KEEP(text);
  return text;
}

// It returns nothing, but ends with the block in the register for results.
MARKER void init_region(struct Region* region, size_t size) {
  region->end = malloc(size);  // site: init_region
}

// It has too few callers for a wrapper.
MARKER void* new_index(size_t size) {
  void* index = obtain(size);  // site: new_index
  KEEP(index);
  return index;
}

MARKER void load_names(struct Region* region, size_t size) {
  KEEP(obtain(size + 1));                                   // site: load_names
  KEEP(obtain_zeroed("names", (int)size + 2));              // site: load_names
  KEEP(obtain_aligned(size + 3));                           // site: load_names
  KEEP(duplicate("a name"));                                // site: load_names
  for (int i = 0; i < 100; i++) KEEP(carve(region, size));  // site: load_names
}

MARKER void load_prices(struct Region* region, size_t size) {
  KEEP(obtain(size + 4));                                   // site: load_prices
  KEEP(obtain_zeroed("prices", (int)size + 5));             // site: load_prices
  KEEP(obtain_aligned(size + 6));                           // site: load_prices
  KEEP(duplicate("a price"));                               // site: load_prices
  for (int i = 0; i < 100; i++) KEEP(carve(region, size));  // site: load_prices
}

MARKER void load_notes(size_t size) {
  KEEP(obtain_zeroed("notes", (int)size + 7));  // site: load_notes
  KEEP(obtain_aligned(size + 8));               // site: load_notes
  KEEP(duplicate("a note"));                    // site: load_notes
}

#define USER(name)                \
  MARKER void name(size_t size) { \
    KEEP(new_order(size));        \
    KEEP(new_handle(size));       \
    KEEP(new_ruler(size));        \
    struct Region region;         \
    init_region(&region, size);   \
  }
USER(first_user)
USER(second_user)
USER(third_user)

// With an argument, the wrappers are left with one caller.
int main(int argc, char** argv) {
  KEEP(argv);
  volatile size_t size = 1024;
  struct Region region = {NULL, NULL};
  load_names(&region, size);
  if (argc > 1) return 0;
  load_prices(&region, size);
  load_notes(size);
  KEEP(new_index(size));
  KEEP(new_index(size + 1));
  first_user(size);
  second_user(size);
  third_user(size);
  return 0;
}
