// Calls an allocator's functions by the names that it is given, and keeps one block in ten from each.
// usage: allocator_by_name HOW LIBRARY MALLOC [FUNCTION ARGUMENTS FREE]...
// HOW is default, handle or namespace. ARGUMENTS has a letter for each: see `argument_for`.
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#include "tests/program.h"

enum { SIZE = 640, ALIGNMENT = 64, MOST_ARGUMENTS = 6 };
typedef uintptr_t (*Function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static void* library;
static void* (*its_malloc)(size_t);
static char text[SIZE];
static void* stored;

static void* find(const char* name) {
  void* function = dlsym(library, name);
  if (!function) dprintf(STDERR_FILENO, "no %s\n", name);
  CHECK(function);
  return function;
}

SITE_CALLING(site_old, its_malloc(size))

static uintptr_t argument_for(char letter) {
  static void* heap;
  switch (letter) {
    case 'n':
      return SIZE;
    case 'm':
      return SIZE / 2;
    case '2':
      return 2;
    case 'a':
      return ALIGNMENT;
    case 's':
      return (uintptr_t)text;
    case 'o':
      return (uintptr_t)&stored;
    case 'p':
      return (uintptr_t)site_old(8);
    case 'h':
      if (!heap) heap = ((void* (*)(void))find("mi_heap_new"))();
      return (uintptr_t)heap;
    default:
      return 0;
  }
}

MARKER void* site_named(Function function, const uintptr_t* arguments) {
  stored = NULL;
  void* block = (void*)function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
  return stored ? stored : block;
}

int main(int argc, char** argv) {
  CHECK(argc >= 4);
  memset(text, 'x', SIZE - 1);
  if (strcmp(argv[1], "handle") == 0) CHECK(library = dlopen(argv[2], RTLD_NOW));
  if (strcmp(argv[1], "namespace") == 0) CHECK(library = dlmopen(LM_ID_NEWLM, argv[2], RTLD_NOW));
  its_malloc = find(argv[3]);
  for (char** words = argv + 4; *words; words += 3) {
    void (*release)(void*, size_t, size_t) = find(words[2]);
    for (int i = 0; i < 10; i++) {
      uintptr_t arguments[MOST_ARGUMENTS] = {0};
      for (int place = 0; words[1][place]; place++) arguments[place] = argument_for(words[1][place]);
      void* block = site_named(find(words[0]), arguments);
      CHECK(block);
      if (i > 0) release(block, strstr(words[2], "size") || strstr(words[2], "sdallocx") ? SIZE : 0, 0);
    }
  }
  puts("ok");
}
