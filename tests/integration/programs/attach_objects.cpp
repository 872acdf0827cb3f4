// A plugin that brings the C++ runtime with it.
// flags: -shared -fPIC
#include <memory>

#include "tests/program.h"

struct alignas(64) Wide {
  char bytes[128];
};

MARKER void with_new(size_t size) {
  for (int i = 0; i < 10; i++) {
    const auto array = std::make_unique<char[]>(size);
    const auto wide = std::make_unique<Wide>();
    KEEP(array.get());
    KEEP(wide.get());
  }
}

MARKER void* in_plugin(size_t size) {
  with_new(size);
  return nullptr;
}
